package historycmd

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/cmd/statussync/internal/cafile"
	"github.com/quintet-operators/quintet/statussync/internal/history/printer"
	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

// reader holds the flags that query and report share.
type reader struct {
	url, caFile, kubeconfig, context string
	format                           printer.Format

	clusters, templates, states []string
	policy, message             string
	filters                     []string
}

func (r *reader) addFlags(flags *pflag.FlagSet) {
	r.format = printer.Table
	flags.StringVar(&r.url, "url", "", "Base URL of the history server. By default $HISTORY_URL.")
	flags.StringVar(&r.caFile, "ca-file", "", "File with the server's CA, trusted besides the system's and the hub's. By default $HISTORY_CA.")
	flags.StringVar(&r.kubeconfig, "kubeconfig", "", "Kubeconfig with your credentials for the hub. By default $KUBECONFIG, then ~/.kube/config.")
	flags.StringVar(&r.context, "context", "", "The kubeconfig's context for the hub. By default the current one.")
	flags.VarP(&r.format, "output", "o", "table, json or csv.")
	flags.StringSliceVar(&r.clusters, "cluster", nil, "Only these clusters.")
	flags.StringVar(&r.policy, "policy", "", "Only this root policy, as NAME or NAMESPACE/NAME.")
	flags.StringSliceVar(&r.templates, "template", nil, "Only the policy templates with these names.")
	flags.StringSliceVar(&r.states, "state", nil, "Only these states: Compliant, NonCompliant, Pending, Disabled.")
	flags.StringVar(&r.message, "message", "", "Only messages that include this text.")
	flags.StringArrayVar(&r.filters, "filter", nil, "Any other argument of the API, such as policy.severity=high. It can be repeated.")
}

func (r *reader) client() (*complianceevents.Client, error) {
	options := complianceevents.Options{URL: cmp.Or(r.url, os.Getenv("HISTORY_URL"))}
	if options.URL == "" {
		return nil, errors.New("no history server is named: pass --url or set HISTORY_URL")
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = r.kubeconfig
	var err error
	options.Hub, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: r.context}).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no credentials for the hub: pass --kubeconfig or set KUBECONFIG")
	} else if err != nil {
		return nil, fmt.Errorf("read the kubeconfig: %w", err)
	}
	if options.CA, err = cafile.Read(cmp.Or(r.caFile, os.Getenv("HISTORY_CA"))); err != nil {
		return nil, fmt.Errorf("read the server's CA: %w", err)
	}
	return complianceevents.NewClient(options)
}

// arguments returns the filters as the API takes them.
func (r *reader) arguments() (url.Values, error) {
	states := make([]string, len(r.states))
	for i, given := range r.states { // A misspelt state would pass for a clean record.
		for _, state := range []complianceevents.Compliance{complianceevents.Compliant, complianceevents.NonCompliant, complianceevents.Pending, complianceevents.Disabled} {
			if strings.EqualFold(given, string(state)) {
				states[i] = string(state)
			}
		}
		if states[i] == "" {
			return nil, fmt.Errorf("--state must be Compliant, NonCompliant, Pending or Disabled, not %q", given)
		}
	}
	namespace, name, qualified := strings.Cut(r.policy, "/")
	if !qualified {
		namespace, name = "", r.policy
	}
	arguments := url.Values{}
	for argument, value := range map[string]string{
		"cluster.name": strings.Join(r.clusters, ","), "policy.name": strings.Join(r.templates, ","), "event.compliance": strings.Join(states, ","),
		"parent_policy.namespace": namespace, "parent_policy.name": name, "event.message_includes": r.message,
	} {
		if value != "" {
			arguments.Set(argument, value)
		}
	}
	for _, filter := range r.filters {
		argument, value, _ := strings.Cut(filter, "=")
		if arguments.Has(argument) {
			return nil, fmt.Errorf("%s is given twice: separate several values by commas", argument)
		}
		arguments.Set(argument, value)
	}
	return arguments, nil
}

// warnOfNothing keeps a mistyped filter from passing for a clean record.
func (r *reader) warnOfNothing(out io.Writer) {
	fmt.Fprintln(out, "Nothing in the history matches. That is no proof of compliance: check the names and the times.")
	if namespace, name, replicated := strings.Cut(r.policy, "."); replicated && !strings.Contains(r.policy, "/") {
		fmt.Fprintf(out, "If %s is the name of a policy's copy, use --policy=%s/%s.\n", r.policy, namespace, name)
	}
}

// explain adds the remedy to the errors that a newcomer meets first.
func explain(err error) error {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w\nPass the server's CA with --ca-file, and use a host name that its certificate has", err)
	}
	if complianceevents.StatusCode(err) == http.StatusUnauthorized {
		return fmt.Errorf("%w\nThe kubeconfig's context must be that of the hub. A client certificate needs HTTPS all the way to the server", err)
	}
	return err
}

// moment is a flag's value: a time, a date in UTC, or how long ago.
type moment struct{ time.Time }

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.argument(0)
}

func (*moment) Type() string { return "time" }

func (m *moment) Set(text string) (err error) {
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if m.Time, err = time.Parse(layout, text); err == nil {
			return nil
		}
	}
	var ago query.Duration
	if ago.Set(text) != nil {
		return errors.New("it must be a time such as 2025-03-01T10:00:00Z, a date such as 2025-03-01, or an age such as 30d or 12h")
	}
	m.Time = time.Now().Add(-time.Duration(ago))
	return nil
}

// argument returns the time for the API. A shift of a nanosecond makes one of its bounds inclusive.
func (m *moment) argument(shift time.Duration) string {
	return m.Add(shift).UTC().Format(time.RFC3339Nano)
}
