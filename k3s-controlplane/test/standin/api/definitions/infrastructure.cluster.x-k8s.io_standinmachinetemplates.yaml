---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  labels:
    cluster.x-k8s.io/v1beta2: v1alpha1
    clusterctl.cluster.x-k8s.io: ""
  name: standinmachinetemplates.infrastructure.cluster.x-k8s.io
spec:
  group: infrastructure.cluster.x-k8s.io
  names:
    kind: StandInMachineTemplate
    listKind: StandInMachineTemplateList
    plural: standinmachinetemplates
    singular: standinmachinetemplate
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: StandInMachineTemplate is the pattern for StandInMachines.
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
            description: TemplateSpec holds the pattern.
            properties:
              template:
                description: Template is what a StandInMachine is made from.
                properties:
                  spec:
                    description: MachineSpec describes a machine and its faults.
                    properties:
                      losesAcknowledgement:
                        description: LosesAcknowledgement has the member removed on
                          request without a word of it on the Node.
                        type: boolean
                      noSpace:
                        description: NoSpace raises etcd's NOSPACE alarm for the member.
                        type: boolean
                      notReady:
                        description: NotReady is reported by the Node.
                        type: boolean
                      poweredOff:
                        description: PoweredOff kills a running machine for good,
                          and keeps a new one from booting.
                        type: boolean
                      providerID:
                        description: ProviderID is filled in by the provider. One
                          that is given is of a machine that runs already.
                        type: string
                      refusesWebSocket:
                        description: RefusesWebSocket has the kubelet forward ports
                          by SPDY alone.
                        type: boolean
                      staysLearner:
                        description: StaysLearner keeps a joining server's etcd member
                          from being promoted.
                        type: boolean
                      withholdsProviderID:
                        description: WithholdsProviderID leaves the Node without one.
                        type: boolean
                    type: object
                type: object
            required:
            - template
            type: object
        type: object
    served: true
    storage: true
