---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: aaq-controller
rules:
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - get
  - list
  - patch
  - watch
- apiGroups:
  - ""
  resources:
  - resourcequotas
  verbs:
  - create
  - delete
  - list
  - update
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqs
  verbs:
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareappliedclusterresourcequotas
  verbs:
  - create
  - delete
  - list
  - update
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareclusterresourcequotas
  - applicationawareresourcequotas
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - applicationawareclusterresourcequotas/status
  - applicationawareresourcequotas/status
  verbs:
  - update
- apiGroups:
  - kubevirt.io
  resources:
  - kubevirts
  - virtualmachineinstancemigrations
  verbs:
  - list
  - watch
- apiGroups:
  - kubevirt.io
  resources:
  - virtualmachineinstances
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - quota.openshift.io
  resources:
  - clusterresourcequotas
  verbs:
  - create
  - delete
  - list
  - patch
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: aaq-controller
  namespace: system
rules:
- apiGroups:
  - ""
  resourceNames:
  - aaq-server-cert
  resources:
  - secrets
  verbs:
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqjobqueueconfigs
  verbs:
  - delete
  - list
  - watch
- apiGroups:
  - aaq.kubevirt.io
  resources:
  - aaqjobqueueconfigs/status
  verbs:
  - patch
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - create
  - get
  - update
