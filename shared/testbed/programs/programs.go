// Package programs finds the programs that tests and the local cluster run, and builds our own.
//
// A program comes from the folder in $QUINTET_PROGRAMS if it is there, else from
// conda-forge if micromamba is on PATH and $QUINTET_CONDA is not "off", else from the
// Go module pinned in deploy/tools. It is kept in $QUINTET_CACHE, by default
// quintet in the user's cache folder.
//
// This package is for this workspace only.
package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
)

// Program is a pinned third-party program.
type Program struct {
	Name string
	// tools is the folder under deploy/tools whose go.mod pins module, of which main is a package.
	tools, module, main string
	// versionVar is the variable, if any, that has to be given the module's version.
	versionVar string
	conda      string
}

const condaKubernetes = "1.34.3"

// The pinned programs. conda-forge's etcd is too old to be representative.
var (
	Etcd              = Program{Name: "etcd", tools: "etcd", module: "go.etcd.io/etcd/server/v3"}
	APIServer         = kubernetes("kube-apiserver", "kubernetes-server")
	ControllerManager = kubernetes("kube-controller-manager", "kubernetes-server")
	Scheduler         = kubernetes("kube-scheduler", "kubernetes-server")
	Kubelet           = kubernetes("kubelet", "kubernetes-node")
	KubeProxy         = kubernetes("kube-proxy", "kubernetes-node")
	Kubectl           = kubernetes("kubectl", "kubernetes-client")
	KWOK              = Program{Name: "kwok", tools: "kwok", module: "sigs.k8s.io/kwok", main: "/cmd/kwok"}
	ClusterAPI        = Program{Name: "cluster-api", tools: "cluster-api", module: "sigs.k8s.io/cluster-api", main: "/core"}
	Clusterctl        = Program{Name: "clusterctl", tools: "cluster-api", module: "sigs.k8s.io/cluster-api", main: "/cmd/clusterctl"}
	ControllerGen     = Program{Name: "controller-gen", tools: "controller-gen", module: "sigs.k8s.io/controller-tools", main: "/cmd/controller-gen"}
	CloudSQLProxy     = Program{Name: "cloud-sql-proxy", tools: "cloud-sql-proxy", module: "github.com/GoogleCloudPlatform/cloud-sql-proxy/v2"}

	Helm = Program{
		Name: "helm", tools: "helm", module: "helm.sh/helm/v4", main: "/cmd/helm",
		versionVar: "helm.sh/helm/v4/internal/version.version", conda: "kubernetes-helm=4.2.0",
	}
	GolangciLint = Program{
		Name: "golangci-lint", tools: "golangci-lint", module: "github.com/golangci/golangci-lint/v2", main: "/cmd/golangci-lint",
		conda: "golangci-lint=2.12.2",
	}
	Actionlint = Program{Name: "actionlint", tools: "actionlint", module: "github.com/rhysd/actionlint", main: "/cmd/actionlint", conda: "actionlint=1.7.12"}

	// Promtool has no pinned source, and is looked for on PATH. Debian's prometheus has it.
	Promtool = Program{Name: "promtool"}
)

// ForCluster lists what every local cluster needs.
var ForCluster = []Program{Etcd, APIServer, ControllerManager, Scheduler, KWOK, Kubectl, Helm}

func kubernetes(name, condaPackage string) Program {
	return Program{
		Name: name, tools: "kubernetes", module: "k8s.io/kubernetes", main: "/cmd/" + name,
		versionVar: "k8s.io/component-base/version.gitVersion", conda: condaPackage + "=" + condaKubernetes,
	}
}

// Path returns the program's absolute path, installing it first if need be.
func (p Program) Path(ctx context.Context) (string, error) {
	path, err := p.find(ctx)
	if err == nil {
		_, err = exec.LookPath(path)
	}
	if err != nil {
		return "", fmt.Errorf("the program %s is missing: %w", p.Name, err)
	}
	return path, nil
}

func (p Program) find(ctx context.Context) (string, error) {
	if dir := os.Getenv("QUINTET_PROGRAMS"); dir != "" {
		if _, err := os.ReadDir(dir); err != nil {
			return "", fmt.Errorf("QUINTET_PROGRAMS: %w", err)
		}
		if path := filepath.Join(dir, p.Name); exists(path) {
			return filepath.Abs(path)
		}
	}
	if _, err := exec.LookPath("micromamba"); err == nil && p.conda != "" && os.Getenv("QUINTET_CONDA") != "off" {
		return p.fromConda(ctx)
	}
	if p.module == "" {
		return exec.LookPath(p.Name)
	}
	return p.fromGo(ctx)
}

func (p Program) fromConda(ctx context.Context) (string, error) {
	dir, err := install(ctx, "conda-"+strings.ReplaceAll(p.conda, "=", "-"), "Installing "+p.conda+" from conda-forge",
		func(dir string) *exec.Cmd {
			// Without its dependencies a package is these static programs alone.
			return exec.CommandContext(ctx, "micromamba", "create", "--yes", "--quiet", "--no-deps",
				"--prefix", dir, "--override-channels", "--channel", "conda-forge", p.conda)
		})
	if err != nil {
		return "", fmt.Errorf("%w\nSet QUINTET_CONDA=off to build it from source instead", err)
	}
	return filepath.Join(dir, "bin", p.Name), nil
}

func (p Program) fromGo(ctx context.Context) (string, error) {
	version, err := p.version()
	if err != nil {
		return "", err
	}
	flags := "-s -w"
	if p.versionVar != "" {
		flags += " -X " + p.versionVar + "=" + version
	}
	dir, err := install(ctx, p.Name+"-"+version, fmt.Sprintf("Building %s %s from source, once", p.Name, version),
		func(dir string) *exec.Cmd {
			return p.goCommand(ctx, "build", "-ldflags", flags, "-o", filepath.Join(dir, p.Name), p.module+p.main)
		})
	return filepath.Join(dir, p.Name), err
}

// SourceDir returns the folder of the program's pinned Go module, which holds its manifests.
func (p Program) SourceDir(ctx context.Context) (string, error) {
	if _, err := Output(p.goCommand(ctx, "mod", "download", p.module)); err != nil {
		return "", err
	}
	return Output(p.goCommand(ctx, "list", "-m", "-f", "{{.Dir}}", p.module))
}

func (p Program) toolsDir() string { return filepath.Join(Root(), "deploy", "tools", p.tools) }

func (p Program) goCommand(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Dir = p.toolsDir()
	cmd.Env = append(cmd.Environ(), "GOWORK=off")
	return cmd
}

func (p Program) version() (string, error) {
	return firstMatch(filepath.Join(p.toolsDir(), "go.mod"), `(?m)^(?:require)?\s+`+regexp.QuoteMeta(p.module)+` (v\S+)`)
}

func firstMatch(file, pattern string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	match := regexp.MustCompile(pattern).FindSubmatch(text)
	if match == nil {
		return "", fmt.Errorf("%s has no line that matches %s", file, pattern)
	}
	return string(match[1]), nil
}

// Output runs a command and returns its trimmed output. An error holds the command and what it complained of.
func Output(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, exit.Stderr)
	}
	return strings.TrimSpace(string(out)), err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
