FROM node:22-alpine AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run build

# Every dependency is bundled, so the image needs only Node and dist/.
FROM node:22-alpine
COPY --from=build /build/package.json /build/LICENSE /opt/tiderun/
COPY --from=build /build/dist /opt/tiderun/dist
USER 1000:1000
ENTRYPOINT ["node", "/opt/tiderun/dist/cli.js"]
CMD ["controller", "--listen", ":8080"]
