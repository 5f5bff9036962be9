package injection

import (
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/naming"
)

// queryEscaper protects a socket path from the proxy, which decodes parameters as a URL query. Unlike
// url.QueryEscape it leaves slashes readable.
var queryEscaper = strings.NewReplacer("%", "%25", "&", "%26", "+", "%2B", ";", "%3B")

// container builds the proxy container. Two things are absent on purpose. A readiness probe fails at the
// connection limit and would take the whole pod out of service. A stop hook would end the proxy while the
// application still drains.
func (p *proxy) container(spec *corev1.PodSpec, env environment, defaultImage string) corev1.Container {
	if !p.generated() {
		supplied := *p.options.Container.DeepCopy()
		supplied.Name = naming.Container(p.resource)
		return supplied
	}

	c := corev1.Container{
		Name:            naming.Container(p.resource),
		Image:           defaultImage,
		ImagePullPolicy: corev1.PullIfNotPresent,
		Env:             env.ofProxy(p.resource.Name),
		EnvFrom:         slices.Clone(p.options.EnvFrom),
		VolumeMounts:    p.credentialsMounts(),
		Ports:           []corev1.ContainerPort{{ContainerPort: p.healthPort, Protocol: corev1.ProtocolTCP}},
		Resources:       defaultResources(spec),
		SecurityContext: restrictedContext(spec),
		StartupProbe:    &corev1.Probe{ProbeHandler: p.get("/startup"), PeriodSeconds: 1, TimeoutSeconds: 10, FailureThreshold: 60},
		LivenessProbe:   &corev1.Probe{ProbeHandler: p.get("/liveness"), PeriodSeconds: 10, TimeoutSeconds: 10, FailureThreshold: 3},
	}
	for i, instance := range p.resource.Spec.Instances {
		c.Args = append(c.Args, connectionString(instance, i)+"?"+parameters(instance, p.instancePorts[i]))
	}
	if p.options.Image != "" {
		c.Image = p.options.Image
	}
	if p.options.Resources != nil {
		c.Resources = *p.options.Resources.DeepCopy()
	}
	if p.options.SecurityContext != nil {
		c.SecurityContext = p.options.SecurityContext.DeepCopy()
	}
	return c
}

func (p *proxy) get(path string) corev1.ProbeHandler {
	return corev1.ProbeHandler{HTTPGet: &corev1.HTTPGetAction{Path: path, Port: intstr.FromInt32(p.healthPort)}}
}

// restrictedContext meets the restricted Pod Security level, without overriding the pod's own seccomp profile.
func restrictedContext(spec *corev1.PodSpec) *corev1.SecurityContext {
	context := &corev1.SecurityContext{
		RunAsNonRoot:             new(true),
		ReadOnlyRootFilesystem:   new(true),
		AllowPrivilegeEscalation: new(false),
		Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
	}
	if spec.SecurityContext == nil || spec.SecurityContext.SeccompProfile == nil {
		context.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return context
}

// parameters returns the query of the proxy's command-line argument for one instance.
func parameters(instance cloudsqlv1.InstanceSpec, port int32) string {
	parameters := []string{"port=" + decimal(port)}
	if instance.UnixSocketPath != "" {
		parameters = []string{"unix-socket-path=" + queryEscaper.Replace(instance.UnixSocketPath)}
	}
	if instance.AutoIAMAuthN != nil {
		parameters = append(parameters, "auto-iam-authn="+strconv.FormatBool(*instance.AutoIAMAuthN))
	}
	// The proxy exits when it sees both of these, even if one is false.
	if instance.PrivateIP != nil && (*instance.PrivateIP || instance.PSC == nil) {
		parameters = append(parameters, "private-ip="+strconv.FormatBool(*instance.PrivateIP))
	}
	if instance.PSC != nil && (*instance.PSC || instance.PrivateIP == nil) {
		parameters = append(parameters, "psc="+strconv.FormatBool(*instance.PSC))
	}
	slices.Sort(parameters)
	return strings.Join(parameters, "&")
}
