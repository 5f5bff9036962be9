package testbed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/shared/scheme"
	"github.com/quintet-operators/quintet/shared/testbed/process"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
	"github.com/quintet-operators/quintet/shared/testbed/runner"
)

// Cluster is a real etcd, API server, controller manager and scheduler, with three
// KWOK nodes and a [runner] for our own pods.
type Cluster struct {
	Name string
	// Config and the file Kubeconfig are an administrator's, with a bearer token.
	Config     *rest.Config
	Kubeconfig string

	bed    *Bed
	client client.Client
	// network is nil unless the cluster is for real nodes.
	network *Network
	// env is the environment of kubectl and helm, less KUBECONFIG.
	env []string
}

// Network is where real nodes and their pods find a control plane.
type Network struct {
	// Address is the API server's own.
	Address string
	// Services is the range of cluster IPs. The first is the API server's.
	Services netip.Prefix
}

// Cluster starts whatever is not running of the cluster with that name, and returns
// it. The main cluster exports KUBECONFIG and the hub HUB_KUBECONFIG.
func (b *Bed) Cluster(ctx context.Context, name string) (*Cluster, error) {
	start, _ := b.clusters.LoadOrStore(name, sync.OnceValues(func() (*Cluster, error) {
		c := b.newCluster(name)
		return c, b.Step("Starting the "+name+" cluster", func() error { return c.bringUp(ctx) })
	}))
	return start.(func() (*Cluster, error))()
}

// ControlPlane starts a cluster without KWOK and the runner, for real nodes to join. It listens on all addresses.
func (b *Bed) ControlPlane(ctx context.Context, name string, network Network) (*Cluster, error) {
	c := b.newCluster(name)
	c.network = &network
	return c, c.bringUp(ctx)
}

// Connect returns a cluster that someone else runs. kubectl and helm get the user's environment, for its credentials.
func (b *Bed) Connect(kubeconfig string) (c *Cluster, err error) {
	c = &Cluster{Name: "existing", Kubeconfig: kubeconfig, bed: b, env: os.Environ()}
	if c.Config, err = clientcmd.BuildConfigFromFlags("", kubeconfig); err != nil {
		return nil, err
	}
	c.Config.QPS = -1
	c.client, err = c.Client()
	return c, err
}

func (b *Bed) newCluster(name string) *Cluster {
	// None of the user's own contexts, plug-ins or preferences.
	return &Cluster{Name: name, Kubeconfig: b.StatePath(name + ".kubeconfig"), bed: b, env: []string{"HOME=" + b.StatePath(name)}}
}

func (c *Cluster) bringUp(ctx context.Context) error {
	etcdURL, err := c.startEtcd(ctx)
	if err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, etcdURL); err != nil {
		return err
	}
	if c.network != nil {
		return c.startControllers(ctx)
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, start := range []func(context.Context) error{c.startControllers, c.startNodes, c.startRunner} {
		group.Go(func() error { return start(ctx) })
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if variable, ok := map[string]string{Main: "KUBECONFIG", Hub: "HUB_KUBECONFIG"}[c.Name]; ok {
		return c.bed.Export(variable, c.Kubeconfig)
	}
	return nil
}

func (c *Cluster) path(parts ...string) string {
	return c.bed.StatePath(append([]string{c.Name}, parts...)...)
}

// Client returns an administrator's uncached client for the built-in types and those of the adders.
func (c *Cluster) Client(adders ...func(*runtime.Scheme) error) (client.WithWatch, error) {
	return client.NewWithWatch(c.Config, client.Options{Scheme: scheme.New(adders...)})
}

// KubeconfigFor returns a kubeconfig that acts as an existing ServiceAccount.
func (c *Cluster) KubeconfigFor(ctx context.Context, namespace, serviceAccount string) ([]byte, error) {
	return runner.KubeconfigFor(ctx, c.Config, namespace, serviceAccount, "")
}

// ConfigFor returns a client configuration that acts as an existing ServiceAccount.
func (c *Cluster) ConfigFor(ctx context.Context, namespace, serviceAccount string) (*rest.Config, error) {
	kubeconfig, err := c.KubeconfigFor(ctx, namespace, serviceAccount)
	if err != nil {
		return nil, err
	}
	return clientcmd.RESTConfigFromKubeConfig(kubeconfig)
}

// Address returns the loopback address at which a process serves one of its
// container's ports. It is fixed from the first call, even before the process runs.
func (c *Cluster) Address(name string, containerPort int) (string, error) {
	return c.bed.Ports.Address(name, containerPort)
}

// Kill ends a Deployment's process as a crash would. The runner starts it again.
func (c *Cluster) Kill(deployment string) error { return c.bed.Processes.Kill(deployment) }

// RestartControlPlane kills the API server, and waits for the next. The controller manager and the scheduler go with it:
// left running, those of Kubernetes 1.34 wait up to a minute before each new watch once restarts come often.
func (c *Cluster) RestartControlPlane(ctx context.Context) error {
	etcdURL, err := c.startEtcd(ctx)
	for _, program := range []programs.Program{programs.APIServer, programs.ControllerManager, programs.Scheduler} {
		err = errors.Join(err, c.Kill(c.Name+"-"+program.Name))
	}
	if err != nil {
		return err
	}
	if err := c.startAPIServer(ctx, etcdURL); err != nil {
		return err
	}
	return c.startControllers(ctx)
}

// Redirect restarts a Deployment's process with a URL in place of the API server's, or for "" with the real one.
func (c *Cluster) Redirect(deployment, url string) error {
	return errors.Join(process.WriteFile(c.path("redirects", deployment), []byte(url)), c.Kill(deployment))
}

// ServingFiles returns the API server's certificate and key, with which a proxy on loopback can pass for it.
func (c *Cluster) ServingFiles() (cert, key string) {
	return c.path("serving.crt"), c.path("serving.key")
}

// AuditLog returns the file with a line of JSON for each request that a ServiceAccount has made.
func (c *Cluster) AuditLog() string { return c.path("audit.log") }

// Kubectl runs kubectl as the administrator, in the checkout's top folder, and returns its standard output.
func (c *Cluster) Kubectl(ctx context.Context, args ...string) (string, error) {
	return c.run(ctx, programs.Kubectl, nil, args...)
}

// Helm runs helm as Kubectl runs kubectl.
func (c *Cluster) Helm(ctx context.Context, args ...string) (string, error) {
	return c.run(ctx, programs.Helm, nil, args...)
}

// Apply applies YAML or JSON manifests on the server side. The arguments go to kubectl.
func (c *Cluster) Apply(ctx context.Context, manifests []byte, args ...string) error {
	_, err := c.run(ctx, programs.Kubectl, manifests, append([]string{"apply", "--server-side", "--force-conflicts", "--filename=-"}, args...)...)
	return err
}

func (c *Cluster) run(ctx context.Context, program programs.Program, input []byte, args ...string) (string, error) {
	path, err := program.Path(ctx)
	if err != nil {
		return "", err
	}
	var stdout, stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = programs.Root()
	cmd.Env = append(slices.Clone(c.env), "KUBECONFIG="+c.Kubeconfig)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input), &stdout, &stderr
	if err := cmd.Run(); err != nil {
		return stdout.String(), fmt.Errorf("%s %s: %w: %s", program.Name, strings.Join(args, " "), err, strings.TrimSpace(stderr.String()))
	}
	return stdout.String(), nil
}
