image: registry.example.com/runner-init:1
url: https://github.com/acme/app
credentials:
  existingSecret: github
