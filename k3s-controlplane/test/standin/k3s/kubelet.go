package k3s

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/cri-streaming/pkg/streaming/portforward"
	"k8s.io/streaming/pkg/httpstream/wsstream"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

const (
	kubeletPort = 10250

	memberNameAnnotation    = "etcd.k3s.cattle.io/node-name"
	memberAddressAnnotation = "etcd.k3s.cattle.io/node-address"
)

// register creates what k3s, its kubelet and a cloud controller would. It can be repeated.
func (n *Node) register(ctx context.Context, f *founding, version string) error {
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.name, Labels: map[string]string{}},
		Status: corev1.NodeStatus{
			Addresses:       []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: n.Address}},
			DaemonEndpoints: corev1.NodeDaemonEndpoints{KubeletEndpoint: corev1.DaemonEndpoint{Port: kubeletPort}},
			NodeInfo:        corev1.NodeSystemInfo{KubeletVersion: version},
			Conditions:      nodeConditions(n.readiness()),
		},
	}
	if !n.Faults().WithholdsProviderID {
		node.Spec.ProviderID = n.ProviderID
	}
	for _, taint := range n.config["node-taint"] {
		pair, effect, _ := strings.Cut(taint, ":")
		key, value, _ := strings.Cut(pair, "=")
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Value: value, Effect: corev1.TaintEffect(effect)})
	}
	for _, label := range n.config["node-label"] {
		key, value, _ := strings.Cut(label, "=")
		node.Labels[key] = value
	}
	if n.server {
		node.Labels["node-role.kubernetes.io/control-plane"], node.Labels["node-role.kubernetes.io/etcd"] = "true", "true"
		if version != "" && version < "v1.34" {
			node.Labels["node-role.kubernetes.io/master"] = "true"
		}
		node.Annotations = map[string]string{memberNameAnnotation: n.member, memberAddressAnnotation: n.Address}
	}
	_, err := f.api.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{})
	if err = client.IgnoreAlreadyExists(err); err != nil || !n.server {
		return err
	}
	if err := n.runEtcdProxy(ctx, f, node); err != nil {
		return fmt.Errorf("running the etcd proxy: %w", err)
	}
	_, err = f.api.CoreV1().Secrets(metav1.NamespaceSystem).Create(ctx, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "k3s-serving"}}, metav1.CreateOptions{})
	return client.IgnoreAlreadyExists(err)
}

func (n *Node) readiness() corev1.ConditionStatus {
	switch {
	case !n.Running():
		return corev1.ConditionUnknown
	case n.Faults().NotReady:
		return corev1.ConditionFalse
	}
	return corev1.ConditionTrue
}

func nodeConditions(ready corev1.ConditionStatus) []corev1.NodeCondition {
	now := metav1.Now()
	conditions := []corev1.NodeCondition{{Type: corev1.NodeReady, Status: ready, LastTransitionTime: now}}
	for _, pressure := range []corev1.NodeConditionType{corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
		conditions = append(conditions, corev1.NodeCondition{Type: pressure, Status: corev1.ConditionFalse, LastTransitionTime: now})
	}
	return conditions
}

// runEtcdProxy applies the delivered DaemonSet and reports its Pod on this node as running.
func (n *Node) runEtcdProxy(ctx context.Context, f *founding, node *corev1.Node) error {
	manifest, err := n.Root.ReadFile("var/lib/rancher/k3s/server/manifests/etcd-proxy.yaml")
	if err != nil {
		return err
	}
	set := &appsv1.DaemonSet{}
	if err := yaml.UnmarshalStrict(manifest, set); err != nil {
		return err
	}
	sets, pods := f.api.AppsV1().DaemonSets(set.Namespace), f.api.CoreV1().Pods(set.Namespace)
	if _, err := sets.Create(ctx, set, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if set, err = sets.Get(ctx, set.Name, metav1.GetOptions{}); err != nil {
		return err
	}
	if !labels.SelectorFromSet(set.Spec.Template.Spec.NodeSelector).Matches(labels.Set(node.Labels)) {
		return errors.New("its node selector does not match a server")
	}
	for _, taint := range node.Spec.Taints {
		tolerates := func(t corev1.Toleration) bool { return t.ToleratesTaint(logr.Discard(), &taint, false) }
		if !slices.ContainsFunc(set.Spec.Template.Spec.Tolerations, tolerates) {
			return fmt.Errorf("it does not tolerate %s", taint.ToString())
		}
	}
	pod := &corev1.Pod{ObjectMeta: set.Spec.Template.ObjectMeta, Spec: set.Spec.Template.Spec}
	pod.Name, pod.Spec.NodeName = set.Name+"-"+n.name, n.name
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	pod.Status = corev1.PodStatus{Phase: corev1.PodRunning, QOSClass: corev1.PodQOSBurstable}
	_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// serveKubelet answers the API server's port-forward requests as the kubelet does.
func (n *Node) serveKubelet() error {
	listener, err := listen(n.life, n.Address, kubeletPort)
	if err != nil {
		return err
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/portForward/kube-system/{pod}", func(w http.ResponseWriter, req *http.Request) {
		options, err := portforward.NewV4Options(req)
		if wsstream.IsWebSocketRequest(req) && n.Faults().RefusesWebSocket {
			err = errors.New("this kubelet refuses WebSocket")
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		portforward.ServePortForward(w, req, etcdProxy(hostPort(n.Address, etcdClientPort)), req.PathValue("pod"), "",
			options, time.Hour, callTimeout, portforward.SupportedProtocols)
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: callTimeout}
	context.AfterFunc(n.life, func() { _ = server.Close() })
	go func() { _ = server.ServeTLS(listener, n.path("serving.crt"), n.path("serving.key")) }() // It ends with the node.
	return nil
}

// etcdProxy does what socat does in the Pod: it relays to this address.
type etcdProxy string

func (p etcdProxy) PortForward(ctx context.Context, _, _ string, port int32, stream io.ReadWriteCloser) error {
	if port != etcdClientPort {
		return fmt.Errorf("nothing listens on port %d", port)
	}
	return relay(ctx, stream, string(p))
}
