apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-settings
data:
  GREETING: Welcome to the shop
