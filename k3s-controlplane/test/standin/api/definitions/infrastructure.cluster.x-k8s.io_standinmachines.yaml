---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: standinmachines.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: StandInMachine
    listKind: StandInMachineList
    plural: standinmachines
    singular: standinmachine
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.addresses[0].address
      name: Address
      type: string
    - jsonPath: .status.state
      name: State
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: StandInMachine is a loopback address and a private root in which
          bootstrap data runs.
        properties:
          apiVersion:
            description: 'APIVersion defines the versioned schema of this representation
              of an object. Servers should convert recognized schemas to the latest
              internal value, and may reject unrecognized values. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources'
            type: string
          kind:
            description: 'Kind is a string value representing the REST resource this
              object represents. Servers may infer this from the endpoint the client
              submits requests to. Cannot be updated. In CamelCase. More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds'
            type: string
          metadata:
            type: object
          spec:
            description: MachineSpec describes a machine and its faults.
            properties:
              losesAcknowledgement:
                description: LosesAcknowledgement has the member removed on request
                  without a word of it on the Node.
                type: boolean
              noSpace:
                description: NoSpace raises etcd's NOSPACE alarm for the member.
                type: boolean
              notReady:
                description: NotReady is reported by the Node.
                type: boolean
              poweredOff:
                description: PoweredOff kills a running machine for good, and keeps
                  a new one from booting.
                type: boolean
              providerID:
                description: ProviderID is filled in by the provider. One that is
                  given is of a machine that runs already.
                type: string
              refusesWebSocket:
                description: RefusesWebSocket has the kubelet forward ports by SPDY
                  alone.
                type: boolean
              staysLearner:
                description: StaysLearner keeps a joining server's etcd member from
                  being promoted.
                type: boolean
              withholdsProviderID:
                description: WithholdsProviderID leaves the Node without one.
                type: boolean
            type: object
          status:
            description: Status reports on a load balancer or a machine.
            properties:
              addresses:
                items:
                  description: MachineAddress contains information for the node's
                    address.
                  properties:
                    address:
                      description: address is the machine address.
                      maxLength: 256
                      minLength: 1
                      type: string
                    type:
                      description: type is the machine address type, one of Hostname,
                        ExternalIP, InternalIP, ExternalDNS or InternalDNS.
                      enum:
                      - Hostname
                      - ExternalIP
                      - InternalIP
                      - ExternalDNS
                      - InternalDNS
                      type: string
                  required:
                  - address
                  - type
                  type: object
                type: array
              failureDomains:
                items:
                  description: FailureDomain is the Schema for Cluster API failure
                    domains. It allows controllers to understand how many failure
                    domains a cluster can optionally span across.
                  properties:
                    attributes:
                      additionalProperties:
                        type: string
                      description: attributes is a free form map of attributes an
                        infrastructure provider might use or require.
                      type: object
                    controlPlane:
                      description: controlPlane determines if this failure domain
                        is suitable for use by control plane machines.
                      type: boolean
                    name:
                      description: name is the name of the failure domain.
                      maxLength: 256
                      minLength: 1
                      type: string
                  required:
                  - name
                  type: object
                type: array
              initialization:
                description: Initialization tells Cluster API that the infrastructure
                  exists.
                properties:
                  provisioned:
                    type: boolean
                type: object
              root:
                description: Root is the machine's file system. Its logs are in the
                  folder above.
                type: string
              state:
                description: State is Running, PoweredOff, or why the boot failed.
                type: string
            type: object
        type: object
    served: true
    storage: true
    subresources:
      status: {}
