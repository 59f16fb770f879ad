# The app's password. It is required.
password: ""
storage: 1Mi
