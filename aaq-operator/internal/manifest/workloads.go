package manifest

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/evaluate"
)

const (
	port        = 8443
	servicePort = 443
	replicas    = 2
)

func (in Input) server() *appsv1.Deployment {
	container := in.container(Server, "server", in.ServerImage, "tls")
	container.Env = append(container.Env, corev1.EnvVar{Name: "TLS", Value: "true"})
	container.Resources.Requests = requests("10m", "50Mi")
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: httpsGet("/healthz"), InitialDelaySeconds: 2, PeriodSeconds: 5}
	// The webhooks fail closed, so it serves on until the API server has learnt that it is leaving the Service.
	container.Lifecycle = &corev1.Lifecycle{PreStop: &corev1.LifecycleHandler{Sleep: &corev1.SleepAction{Seconds: 5}}}
	return in.deployment(container, certificateVolume("tls"))
}

// settingsDigest stands for the part of the configuration that only a new controller takes up.
func (in Input) settingsDigest() (string, error) {
	configuration := in.AAQ.Spec.Configuration
	configuration.Reservations, configuration.VmiCalculatorConfiguration.ConfigName = v1alpha1.Reservations{}, in.vmiMode()
	text, err := json.Marshal(configuration)
	return fmt.Sprintf("%.8x", sha256.Sum256(text)), err
}

func (in Input) vmiMode() v1alpha1.VmiCalcConfigName {
	return cmp.Or(in.AAQ.Spec.Configuration.VmiCalculatorConfiguration.ConfigName, v1alpha1.DedicatedVirtualResources)
}

func (in Input) controller(digest string) (*appsv1.Deployment, error) {
	const sockets = "sockets-dir"
	configuration := in.AAQ.Spec.Configuration.DeepCopy()
	container := in.container(Controller, "controller", in.ControllerImage, "server-cert")
	container.Args = append(container.Args,
		"--settings-digest="+digest, fmt.Sprintf("--cluster-quotas=%t", in.clusterQuotas()), "--vmi-mode="+string(in.vmiMode()))
	if sidecars := configuration.SidecarEvaluators; len(sidecars) > 0 {
		container.Args = append(container.Args, fmt.Sprintf("--evaluators-sidecars=%d", len(sidecars)), "--sockets-dir="+evaluate.SocketsDir)
	}
	if len(configuration.CountingRules) > 0 {
		rules, err := json.Marshal(configuration.CountingRules)
		if err != nil {
			return nil, err
		}
		// The kubelet would expand $(NAME), and turn $$ into $.
		container.Args = append(container.Args, "--counting-rules="+strings.ReplaceAll(string(rules), "$", `\u0024`))
	}
	container.Args = append(container.Args, in.ControllerArgs...)
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: sockets, MountPath: evaluate.SocketsDir})
	container.Resources.Requests = requests("50m", "150Mi")
	container.ReadinessProbe = &corev1.Probe{ProbeHandler: httpsGet("/leader"), InitialDelaySeconds: 15, TimeoutSeconds: 10}

	deployment := in.deployment(container, certificateVolume("server-cert"),
		corev1.Volume{Name: sockets, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	for i, sidecar := range configuration.SidecarEvaluators {
		if !slices.ContainsFunc(sidecar.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == sockets }) {
			return nil, fmt.Errorf("spec.configuration.sidecarEvaluators[%d].volumeMounts: mount the volume %s at %s", i, sockets, evaluate.SocketsDir)
		}
	}
	deployment.Spec.Template.Spec.Containers = slices.Concat(configuration.SidecarEvaluators, []corev1.Container{container})
	return deployment, nil
}

func (in Input) container(name, subcommand, image, certificateVolume string) corev1.Container {
	args := []string{
		subcommand, fmt.Sprintf("-v=%d", in.Verbosity), fmt.Sprintf("--bind-address=:%d", port), "--cert-dir=" + CertDir,
		"--cert-secret=" + leafSecret, fmt.Sprintf("--openshift=%t", in.OpenShift),
	}
	if in.LogFormat != "" {
		args = append(args, "--log-format="+in.LogFormat)
	}
	return corev1.Container{
		Name:            name,
		Image:           image,
		ImagePullPolicy: cmp.Or(in.AAQ.Spec.ImagePullPolicy, in.PullPolicy),
		Args:            args,
		Env: []corev1.EnvVar{
			fromField("POD_NAMESPACE", "metadata.namespace"),
			fromField("INSTALLER_PART_OF_LABEL", "metadata.labels['"+partOfLabel+"']"),
			fromField("INSTALLER_VERSION_LABEL", "metadata.labels['"+versionLabel+"']"),
		},
		Ports:                    []corev1.ContainerPort{{Name: "metrics", ContainerPort: port}},
		VolumeMounts:             []corev1.VolumeMount{{Name: certificateVolume, MountPath: CertDir, ReadOnly: true}},
		TerminationMessagePolicy: corev1.TerminationMessageFallbackToLogsOnError,
		SecurityContext: &corev1.SecurityContext{
			RunAsNonRoot:             new(true),
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			SeccompProfile:           &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
	}
}

func (in Input) deployment(container corev1.Container, volumes ...corev1.Volume) *appsv1.Deployment {
	name, infra := container.Name, in.AAQ.Spec.Infra.DeepCopy()
	podLabels := in.labels(name)
	podLabels[scrapeLabel] = "true"
	return &appsv1.Deployment{
		ObjectMeta: in.meta(name, name),
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)),
			Selector: &metav1.LabelSelector{MatchLabels: selecting(name)},
			Strategy: appsv1.DeploymentStrategy{
				Type:          appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxUnavailable: new(intstr.FromInt32(1))},
			},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: podLabels},
				Spec: corev1.PodSpec{
					ServiceAccountName: name,
					ImagePullSecrets:   in.PullSecrets,
					PriorityClassName:  in.PriorityClass,
					NodeSelector:       infra.NodeSelector,
					Tolerations:        infra.Tolerations,
					Affinity:           cmp.Or(infra.Affinity, apart(name)),
					SecurityContext:    &corev1.PodSecurityContext{RunAsNonRoot: new(true)},
					Containers:         []corev1.Container{container},
					Volumes:            volumes,
				},
			},
		},
	}
}

func (in Input) service() *corev1.Service {
	return &corev1.Service{
		ObjectMeta: in.meta(Server, Server),
		Spec: corev1.ServiceSpec{
			Type:     corev1.ServiceTypeClusterIP,
			Selector: selecting(Server),
			Ports:    []corev1.ServicePort{{Protocol: corev1.ProtocolTCP, Port: servicePort, TargetPort: intstr.FromInt32(port)}},
		},
	}
}

// disruptionBudget keeps a server through node drains: without one, gated namespaces can create no pods.
func (in Input) disruptionBudget() *policyv1.PodDisruptionBudget {
	return &policyv1.PodDisruptionBudget{
		ObjectMeta: in.meta(Server, Server),
		Spec: policyv1.PodDisruptionBudgetSpec{
			MaxUnavailable:             new(intstr.FromInt32(1)),
			Selector:                   &metav1.LabelSelector{MatchLabels: selecting(Server)},
			UnhealthyPodEvictionPolicy: new(policyv1.AlwaysAllow),
		},
	}
}

// Ready reports whether a Deployment runs all of its replicas, and nothing but its latest template.
func Ready(d *appsv1.Deployment) bool {
	want := *cmp.Or(d.Spec.Replicas, new(int32(1)))
	return d.Status.ObservedGeneration >= d.Generation &&
		d.Status.Replicas == want && d.Status.UpdatedReplicas == want && d.Status.ReadyReplicas == want
}

func apart(role string) *corev1.Affinity {
	return &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []corev1.WeightedPodAffinityTerm{{
			Weight: 100,
			PodAffinityTerm: corev1.PodAffinityTerm{
				LabelSelector: &metav1.LabelSelector{MatchLabels: selecting(role)},
				TopologyKey:   corev1.LabelHostname,
			},
		}},
	}}
}

func certificateVolume(name string) corev1.Volume {
	return corev1.Volume{Name: name, VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: leafSecret}}}
}

func httpsGet(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Scheme: corev1.URISchemeHTTPS, Path: path, Port: intstr.FromInt32(port)}}
}

func requests(cpu, memory string) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpu), corev1.ResourceMemory: resource.MustParse(memory)}
}

func fromField(name, path string) corev1.EnvVar {
	return corev1.EnvVar{Name: name, ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}}
}
