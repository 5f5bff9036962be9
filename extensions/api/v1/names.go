package v1

// Prefix starts every label, annotation and finalizer of this API.
const Prefix = "olm.operatorframework.io/"

// Labels.
const (
	// MetadataNameLabel holds a catalog's own name, so that a selector can pick it.
	MetadataNameLabel = Prefix + "metadata.name"
	// OwnerKindLabel and OwnerNameLabel name the extension that a revision or an installed object belongs to.
	OwnerKindLabel = Prefix + "owner-kind"
	OwnerNameLabel = Prefix + "owner-name"
	// RevisionNameLabel names the revision whose objects a Secret stores.
	RevisionNameLabel = Prefix + "revision-name"
	// MigratedFromHelmLabel is "true" on a revision that was made from a Helm release.
	MigratedFromHelmLabel = Prefix + "migrated-from-helm"
	// DependencyLabel is "true" on an extension that the operator made for another, and removes when none needs it.
	DependencyLabel = Prefix + "dependency"
)

// RequestedByAnnotation on a dependency names the extension that first asked for it.
const RequestedByAnnotation = Prefix + "requested-by"

// ReleaseSupersededAnnotation holds an extension's own UID once it has moved on from the Helm release that it was migrated from.
const ReleaseSupersededAnnotation = Prefix + "helm-release-superseded"

// Annotations of a revision.
const (
	// The bundle that the revision installs. The reference is its image as the catalog gives it.
	PackageNameAnnotation     = Prefix + "package-name"
	BundleNameAnnotation      = Prefix + "bundle-name"
	BundleVersionAnnotation   = Prefix + "bundle-version"
	BundleReferenceAnnotation = Prefix + "bundle-reference"
	// The account that writes the revision's objects.
	ServiceAccountNameAnnotation      = Prefix + "service-account-name"
	ServiceAccountNamespaceAnnotation = Prefix + "service-account-namespace"
	// SourceDigestAnnotation fingerprints the spec.source that the revision was resolved from.
	SourceDigestAnnotation = Prefix + "source-digest"
	// ConfigDigestAnnotation fingerprints the spec.config that it was rendered with, if there was one.
	ConfigDigestAnnotation = Prefix + "config-digest"
	// RolloutStartedAnnotation is the time from which the progress deadline counts.
	RolloutStartedAnnotation = Prefix + "rollout-started"
	// RequiresAnnotation is the JSON list of the bundle's requirements, if it has any.
	RequiresAnnotation = Prefix + "requires"
	// RolledBackFromAnnotation is the JSON description of the attempt that the revision undoes.
	RolledBackFromAnnotation = Prefix + "rolled-back-from"
	// KeptCRDsAnnotation is "true" if the revision has the CRDs of an upgrade that was undone, in place of its bundle's.
	KeptCRDsAnnotation = Prefix + "kept-crds"
	// CertificateProviderAnnotation says who issues the certificates of the revision's webhooks.
	CertificateProviderAnnotation = Prefix + "certificate-provider"
)

// Annotations of an installed object. One that outlived its extension also has PackageNameAnnotation.
const (
	// RevisionAnnotation is the number of the revision that controls the object.
	RevisionAnnotation = Prefix + "revision"
	// ServingCertificateAnnotation, on a Secret, names the Service whose certificate the operator keeps in it.
	ServingCertificateAnnotation = Prefix + "serving-certificate-for"
	// InjectCAAnnotation names, as namespace/name, the Secret whose CA a webhook configuration or CRD trusts.
	InjectCAAnnotation = Prefix + "inject-ca-from"
)

// Finalizers.
const (
	// ServerCacheFinalizer holds a catalog until its content is removed.
	ServerCacheFinalizer = Prefix + "delete-server-cache"
	// UnpackCacheFinalizer holds an extension until its cached bundle is removed.
	UnpackCacheFinalizer = Prefix + "cleanup-unpack-cache"
	// ContentManagerFinalizer holds an extension until its revisions, and so their watches, are gone.
	ContentManagerFinalizer = Prefix + "cleanup-contentmanager-cache"
	// TeardownFinalizer holds a revision until its objects are removed.
	TeardownFinalizer = Prefix + "teardown"
)

// Field managers.
const (
	// ObjectFieldManager writes installed objects.
	ObjectFieldManager = "olm.operatorframework.io"
	// RevisionFieldManager writes revisions.
	RevisionFieldManager = Prefix + "clusterextension-controller"
)

// ObjectDataSecretType is the type of the Secrets that hold a large revision's objects.
const ObjectDataSecretType = Prefix + "object-data"

// Condition types.
const (
	TypeProgressing       = "Progressing"
	TypeServing           = "Serving"
	TypeInstalled         = "Installed"
	TypeDeprecated        = "Deprecated"
	TypePackageDeprecated = "PackageDeprecated"
	TypeChannelDeprecated = "ChannelDeprecated"
	TypeBundleDeprecated  = "BundleDeprecated"
	TypeDependenciesMet   = "DependenciesMet"
	TypeSuspended         = "Suspended"
	TypeAvailable         = "Available"
	TypeSucceeded         = "Succeeded"
)

// Condition reasons of catalogs and extensions.
const (
	ReasonSucceeded                = "Succeeded"
	ReasonRetrying                 = "Retrying"
	ReasonBlocked                  = "Blocked"
	ReasonFailed                   = "Failed"
	ReasonAbsent                   = "Absent"
	ReasonRolloutInProgress        = "RolloutInProgress"
	ReasonDeprecated               = "Deprecated"
	ReasonAvailable                = "Available"
	ReasonUnavailable              = "Unavailable"
	ReasonUserSpecifiedUnavailable = "UserSpecifiedUnavailable"
	ReasonAwaitingApproval         = "AwaitingApproval"
	ReasonAwaitingDependencies     = "AwaitingDependencies"
	ReasonHeldForDependent         = "HeldForDependent"
	ReasonProgressDeadlineExceeded = "ProgressDeadlineExceeded"
	ReasonRolledBack               = "RolledBack"
	ReasonSuspended                = "Suspended"
	ReasonResumed                  = "Resumed"
	ReasonMissing                  = "Missing"
	ReasonUnsatisfiable            = "Unsatisfiable"
)

// Condition reasons of revisions.
const (
	ReasonProbeFailure              = "ProbeFailure"
	ReasonIncomplete                = "Incomplete"
	ReasonObjectCollisions          = "ObjectCollisions"
	ReasonRevisionValidationFailure = "RevisionValidationFailure"
	ReasonPhaseValidationError      = "PhaseValidationError"
	ReasonReconcileFailure          = "ReconcileFailure"
	ReasonArchived                  = "Archived"
	ReasonMigrated                  = "Migrated"
	ReasonRolloutSuccess            = "RolloutSuccess"
	ReasonProgressing               = "Progressing"
)
