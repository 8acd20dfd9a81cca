# The objects that host-authority keeps true. See docs/how-to/monitor.md.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kcpinstallations.baton.internal
spec:
  group: baton.internal
  scope: Cluster
  names: { kind: KcpInstallation, plural: kcpinstallations, categories: [baton] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Host, type: string, jsonPath: ".spec.host" }
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason' }
        - { name: Slot, type: string, jsonPath: ".status.activeSlot" }
        - { name: Backend, type: string, jsonPath: ".status.frontBackend" }
        - { name: Age, type: date, jsonPath: ".metadata.creationTimestamp" }
      schema:
        openAPIV3Schema:
          type: object
          description: A control plane on a host, with two slots and a front.
          properties:
            spec:
              type: object
              properties:
                host:
                  {
                    type: string,
                    description: The host that answers for it. Name one if several share this API.,
                  }
                installation:
                  {
                    type: string,
                    description: A cluster of Baton's or an entry in the host's `installations`.,
                  }
                selectedSlot:
                  {
                    type: string,
                    enum: [a, b],
                    description: The slot that should serve. A cluster of Baton's follows its record instead.,
                  }
                frontBackend: { type: string, description: Where the front should point. It is not judged. }
            status:
              type: object
              properties:
                observedGeneration: { type: integer }
                message: { type: string }
                activeSlot: { type: string }
                frontBackend: { type: string }
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ["True", "False", Unknown] }
                      reason: { type: string }
                      message: { type: string }
                      lastTransitionTime: { type: string, format: date-time }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostinstalls.baton.internal
spec:
  group: baton.internal
  scope: Cluster
  names: { kind: HostInstall, plural: hostinstalls, categories: [baton] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Host, type: string, jsonPath: ".spec.host" }
        - { name: Account, type: string, jsonPath: ".status.account" }
        - { name: Found, type: boolean, jsonPath: ".status.found" }
        - { name: Version, type: string, jsonPath: ".status.installedVersion" }
        - { name: Age, type: date, jsonPath: ".metadata.creationTimestamp" }
      schema:
        openAPIV3Schema:
          type: object
          description: How Baton was installed on a host.
          properties:
            spec:
              type: object
              properties:
                host:
                  {
                    type: string,
                    description: The host that answers for it. Name one if several share this API.,
                  }
                account:
                  {
                    type: string,
                    description: The account that Baton is installed for. By default the host's own.,
                  }
            status:
              type: object
              properties:
                observedGeneration: { type: integer }
                message: { type: string }
                reason: { type: string }
                account: { type: string }
                found: { type: boolean }
                installedVersion: { type: string }
                steps:
                  type: array
                  items:
                    type: object
                    properties:
                      name: { type: string }
                      phase: { type: string }
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: hostreleases.baton.internal
spec:
  group: baton.internal
  scope: Cluster
  names: { kind: HostRelease, plural: hostreleases, categories: [baton] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Host, type: string, jsonPath: ".spec.host" }
        - { name: Current, type: string, jsonPath: ".status.current" }
        - { name: Previous, type: string, jsonPath: ".status.previous" }
        - { name: Passed, type: boolean, jsonPath: ".status.selfCheck.passed" }
        - { name: Age, type: date, jsonPath: ".metadata.creationTimestamp" }
      schema:
        openAPIV3Schema:
          type: object
          description: The releases of Baton on a host.
          properties:
            spec:
              type: object
              properties:
                host:
                  {
                    type: string,
                    description: The host that answers for it. Name one if several share this API.,
                  }
                account:
                  {
                    type: string,
                    description: The account that Baton is installed for. By default the host's own.,
                  }
            status:
              type: object
              properties:
                observedGeneration: { type: integer }
                message: { type: string }
                reason: { type: string }
                current: { type: string }
                previous: { type: string }
                selfCheck:
                  type: object
                  properties:
                    version: { type: string }
                    passed: { type: boolean }
                    at: { type: string, format: date-time }
                    message: { type: string }
                gc:
                  type: object
                  properties:
                    at: { type: string, format: date-time }
                    releases: { type: array, items: { type: string } }
                    programs: { type: array, items: { type: string } }
