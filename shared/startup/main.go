// Package startup is what the five mains share: flags, logging, the client
// configuration, the manager and serving certificates.
//
// It is for this workspace only.
package startup

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
)

// version is set at link time from the component's Chart.yaml.
var version = "0.0.0-dev"

// Version returns the version of the running component.
func Version() string { return version }

// Main runs a component's root command until it ends or a signal arrives, and exits 1 if it fails.
//
// It sets none of cobra's templates: once text/template can run, the linker keeps every exported method.
func Main(root *cobra.Command) {
	root.Version = version
	root.SilenceUsage, root.SilenceErrors = true, true
	root.CompletionOptions.DisableDefaultCmd = true
	// Declared here because cobra would also claim -v, which Kubernetes programs use for verbosity.
	root.Flags().Bool("version", false, "Print the version and exit.")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w\nSee '%s --help'", err, cmd.CommandPath())
	})
	if err := root.ExecuteContext(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", root.Name(), err)
		if verdict, ok := errors.AsType[ExitError](err); ok {
			os.Exit(verdict.Code)
		}
		os.Exit(1)
	}
}

// ExitError ends a command with a code of its own, by which a script can tell a verdict from a failure.
type ExitError struct {
	Code    int
	Message string
}

func (e ExitError) Error() string { return e.Message }

// Alias gives the declared flag name a second name, such as that of the system
// being replaced. Using either marks the original as changed.
func Alias(flags *pflag.FlagSet, alias, name string) {
	original := flags.Lookup(name)
	flags.AddFlag(&pflag.Flag{
		Name:        alias,
		Usage:       "Same as --" + name + ".",
		Value:       aliasValue{original},
		NoOptDefVal: original.NoOptDefVal,
	})
}

type aliasValue struct{ original *pflag.Flag }

func (aliasValue) String() string { return "" } // The help shows the default once, on the original.
func (a aliasValue) Type() string { return a.original.Value.Type() }

func (a aliasValue) Set(value string) error {
	a.original.Changed = true
	return a.original.Value.Set(value)
}
