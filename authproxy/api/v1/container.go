package v1

import corev1 "k8s.io/api/core/v1"

// Values of AuthProxyContainerSpec.RolloutStrategy.
const (
	RolloutStrategyWorkload = "Workload"
	RolloutStrategyNone     = "None"
)

// Values of AuthProxyContainerSpec.RefreshStrategy.
const (
	RefreshStrategyBackground = "background"
	RefreshStrategyLazy       = "lazy"
)

// Values of AdminServerSpec.EnableAPIs.
const (
	AdminAPIDebug        = "Debug"
	AdminAPIQuitQuitQuit = "QuitQuitQuit"
)

// AuthProxyContainerSpec holds the settings of the proxy container.
type AuthProxyContainerSpec struct {
	// The proxy's image. Without it the operator's default image is used, and the workloads roll when
	// that default changes.
	// +optional
	Image string `json:"image,omitempty"`

	// Replaces the default requests of 1 CPU and 2Gi of memory, each of which is left out if the pod's own
	// spec.resources names it. An empty object requests nothing.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`

	// Replaces the default security context, which meets the restricted Pod Security level.
	// +optional
	SecurityContext *corev1.SecurityContext `json:"securityContext,omitempty"`

	// Further environment variables of the proxy container alone. CSQL_PROXY_<FLAG> sets any flag of the
	// proxy, and wins over the field that stands for that flag. The variables that probes, quit URLs and
	// connectionStringFrom rest on are refused.
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`

	// Secrets and ConfigMaps whose keys become variables of the proxy container. The operator's own
	// variables and those of env win over them.
	// +optional
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`

	// A complete container to inject instead of the generated one. The operator sets only its name and
	// restart policy. The instances then yield no arguments, ports, variables or volumes, and the other
	// settings of the container are ignored.
	// +optional
	Container *corev1.Container `json:"container,omitempty"`

	// What happens to running pods when this resource changes or is deleted. Workload rolls the selected
	// Deployments, StatefulSets, DaemonSets and ReplicaSets by their own update rules. None leaves them
	// alone, so only new pods get the change. It cannot be changed after creation.
	// +kubebuilder:validation:Enum=Workload;None
	// +kubebuilder:default=Workload
	// +optional
	RolloutStrategy string `json:"rolloutStrategy,omitempty"`

	// When the proxy renews its certificates: ahead of time (background), or when a connection needs
	// them (lazy), which suits pods whose CPU is throttled while idle.
	// +kubebuilder:validation:Enum=lazy;background
	// +kubebuilder:default=background
	// +optional
	RefreshStrategy string `json:"refreshStrategy,omitempty"`

	// The most connections that the proxy keeps open. 0 means no limit.
	// +optional
	MaxConnections *int64 `json:"maxConnections,omitempty"`

	// The most seconds that the proxy waits for open connections once it is told to stop. The pod's
	// terminationGracePeriodSeconds is not raised to match.
	// +optional
	MaxSigtermDelay *int64 `json:"maxSigtermDelay,omitempty"`

	// The seconds for which the proxy still accepts connections once it is told to stop.
	// +optional
	MinSigtermDelay *int64 `json:"minSigtermDelay,omitempty"`

	// The URL of the Cloud SQL Admin API, when it is not the public one.
	// +optional
	SQLAdminAPIEndpoint string `json:"sqlAdminAPIEndpoint,omitempty"`

	// Makes the proxy log errors only.
	// +optional
	Quiet bool `json:"quiet,omitempty"`

	// The proxy's admin server, which listens on localhost. Without this it takes the first free port
	// from 9091 upward and serves only /quitquitquit.
	// +optional
	AdminServer *AdminServerSpec `json:"adminServer,omitempty"`

	// The identity that the proxy presents to Google Cloud, when it is not the pod's own.
	// +optional
	Authentication *AuthenticationSpec `json:"authentication,omitempty"`

	// Health checks, metrics and traces of the proxy.
	// +optional
	Telemetry *TelemetrySpec `json:"telemetry,omitempty"`
}

// AdminServerSpec configures the proxy's admin server.
type AdminServerSpec struct {
	// The admin server's port, from 1 to 65535. It must be set when adminServer is.
	// +optional
	Port int32 `json:"port,omitempty"`

	// The APIs to serve, at least one of Debug (Go profiles) and QuitQuitQuit (stops the proxy).
	// QuitQuitQuit is served even when it is not listed.
	// +optional
	EnableAPIs []string `json:"enableAPIs,omitempty"`
}

// AuthenticationSpec configures the proxy's Google Cloud identity.
type AuthenticationSpec struct {
	// Service accounts to impersonate: the target account first, then any delegates.
	// +optional
	ImpersonationChain []string `json:"impersonationChain,omitempty"`

	// Takes a credentials file, such as a service account key, from a Secret. It is mounted read-only in
	// the proxy container alone, which reads it when it starts.
	// +optional
	CredentialsFileFrom *CredentialsFileSource `json:"credentialsFileFrom,omitempty"`
}

// TelemetrySpec configures the proxy's health checks, metrics and traces.
type TelemetrySpec struct {
	// The port of the health checks and of /metrics, from 1 to 65535. Without it the first free port
	// from 9801 upward is used.
	// +optional
	HTTPPort *int32 `json:"httpPort,omitempty"`

	// Serves Prometheus metrics at /metrics on the health port.
	// +optional
	Prometheus *bool `json:"prometheus,omitempty"`

	// A prefix for the names of the Prometheus metrics. Setting it turns them on.
	// +optional
	PrometheusNamespace *string `json:"prometheusNamespace,omitempty"`

	// The Google Cloud project that receives metrics and traces.
	// +optional
	TelemetryProject *string `json:"telemetryProject,omitempty"`

	// A prefix for the names of the metrics in Cloud Monitoring.
	// +optional
	TelemetryPrefix *string `json:"telemetryPrefix,omitempty"`

	// Traces one request in this many.
	// +optional
	TelemetrySampleRate *int `json:"telemetrySampleRate,omitempty"`

	// Sends no traces to Cloud Trace.
	// +optional
	DisableTraces *bool `json:"disableTraces,omitempty"`

	// Sends no metrics to Cloud Monitoring, the proxy's built-in ones included.
	// +optional
	DisableMetrics *bool `json:"disableMetrics,omitempty"`

	// The Google Cloud project whose quota pays for calls to the Cloud SQL Admin API.
	// +optional
	QuotaProject *string `json:"quotaProject,omitempty"`
}
