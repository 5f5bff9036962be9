package historycmd

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/htmlreport"
	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

const (
	timelineDays = 30
	// standardStream stands for standard input or output in place of a file's name.
	standardStream = "-"
)

type reportOptions struct {
	reader
	at, since moment
	html      string
}

func reportCommand() *cobra.Command {
	o := &reportOptions{}
	command := &cobra.Command{
		Use:   "report [--html [FILE]]",
		Short: "Print the state of every policy on every cluster at one moment, and since when",
		Example: `  # What was in violation when the quarter began.
  statussync history report --url=https://history.example.com --at=2025-04-01 --state=NonCompliant

  # One page with a grid of clusters by policy, and the quarter's changes.
  statussync history report --at=2025-04-01 --since=2025-01-01 --html q1.html`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 1 {
				if o.html != standardStream {
					return fmt.Errorf("unexpected argument %q: only --html takes a file", args[0])
				}
				o.html = args[0]
			}
			return explain(o.run(command))
		},
	}
	flags := command.Flags()
	o.addFlags(flags)
	flags.Var(&o.at, "at", "The moment: RFC 3339, the start of a date in UTC, or an age such as 7d. By default now.")
	flags.StringVar(&o.html, "html", "", "Write one self-contained page to this file, or without one to standard output.")
	flags.Lookup("html").NoOptDefVal = standardStream
	flags.Var(&o.since, "since", fmt.Sprintf("Start of the page's timeline. By default %d days before the moment.", timelineDays))
	command.MarkFlagsMutuallyExclusive("html", "output")
	return command
}

func (o *reportOptions) run(command *cobra.Command) error {
	if o.html == "" && !o.since.IsZero() {
		return errors.New("--since sets the timeline of --html; for the state at an earlier moment use --at")
	}
	arguments, err := o.arguments()
	if err != nil {
		return err
	}
	client, err := o.client()
	if err != nil {
		return err
	}
	filters, _ := url.QueryUnescape(arguments.Encode()) // It has just been escaped.
	if !o.at.IsZero() {
		arguments.Set("at", o.at.argument(0))
	}
	state, err := client.State(command.Context(), arguments)
	if err != nil {
		return err
	}
	if len(state.Data) == 0 {
		o.warnOfNothing(command.ErrOrStderr())
	}
	if o.html == "" {
		return o.format.State(command.OutOrStdout(), state)
	}
	page := htmlreport.Report{State: state, Filters: filters}
	if err := o.addTimeline(command, client, arguments, &page); err != nil {
		return err
	}
	return writeTo(command, o.html, page.Write)
}

func (o *reportOptions) addTimeline(command *cobra.Command, client *complianceevents.Client, arguments url.Values, page *htmlreport.Report) (err error) {
	at := moment{page.State.At}
	if o.since.IsZero() {
		o.since.Time = at.AddDate(0, 0, -timelineDays)
	} else if o.since.After(at.Time) {
		return errors.New("--since must be before --at")
	}
	arguments.Del("at")
	arguments.Set("event.timestamp_after", o.since.argument(-1))
	arguments.Set("event.timestamp_before", at.argument(1))
	arguments.Set("limit", strconv.Itoa(query.MaxLimit))
	page.Since = o.since.Time
	page.Changes, err = client.Changes(command.Context(), arguments)
	return err
}

func writeTo(command *cobra.Command, path string, write func(io.Writer) error) error {
	if path == standardStream {
		return write(command.OutOrStdout())
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
