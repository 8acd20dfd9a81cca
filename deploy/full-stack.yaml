# Every member that Baton can run. The cloud controller manager is yours: see host-config.yaml.
name: full
distribution: kubernetes
version: v1.36.8
store:
  kind: kine
stack:
  - store
  - vault
  - front
  - server
  - controllerManager
  - scheduler
  - cloudControllerManager
  - externalSecretsWebhook
  - externalSecrets
links: [apiserver, openbao]
sans: [full.example.com]
