package historycmd

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/printer"
	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

const tableLimit = 50

type queryOptions struct {
	reader
	since, until moment
	limit        int
	includeSpec  bool
}

func queryCommand() *cobra.Command {
	o := &queryOptions{}
	command := &cobra.Command{
		Use:   "query",
		Short: "Print compliance events, newest first",
		Example: `  # This week's violations on one cluster.
  statussync history query --url=https://history.example.com --cluster=edge-1 --state=NonCompliant --since=7d

  # All of March for one policy, for a spreadsheet.
  statussync history query --policy=platform/audit --since=2025-03-01 --until=2025-04-01 --output=csv > march.csv`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return explain(o.run(command)) },
	}
	flags := command.Flags()
	o.addFlags(flags)
	flags.Var(&o.since, "since", "Only events from this time on: RFC 3339, a date in UTC, or an age such as 7d.")
	flags.Var(&o.until, "until", "Only events before this time.")
	flags.IntVar(&o.limit, "limit", 0, fmt.Sprintf("Most events to print, or 0 for all. By default %d in a table, and otherwise all.", tableLimit))
	flags.BoolVar(&o.includeSpec, "include-spec", false, "Add each template's spec to JSON and CSV.")
	return command
}

func (o *queryOptions) run(command *cobra.Command) error {
	arguments, err := o.arguments()
	switch {
	case err != nil:
		return err
	case o.limit < 0:
		return errors.New("--limit must not be negative")
	case !o.until.IsZero() && !o.since.Before(o.until.Time):
		return errors.New("--since must be before --until")
	case o.format == printer.Table && !command.Flags().Changed("limit"):
		o.limit = tableLimit
	}
	if !o.since.IsZero() {
		arguments.Set("event.timestamp_after", o.since.argument(-1))
	}
	if !o.until.IsZero() {
		arguments.Set("event.timestamp_before", o.until.argument(0))
	}
	if o.includeSpec {
		arguments.Set("include_spec", "")
	}
	if 0 < o.limit && o.limit < query.MaxPerPage && !arguments.Has("per_page") { // One more shows whether there are more.
		arguments.Set("per_page", strconv.Itoa(o.limit+1))
	}
	client, err := o.client()
	if err != nil {
		return err
	}
	var seen int
	err = o.format.Events(command.OutOrStdout(), func(yield func(complianceevents.Event, error) bool) {
		for event, err := range client.Export(command.Context(), arguments) {
			if seen++; err == nil && o.limit > 0 && seen > o.limit || !yield(event, err) {
				return
			}
		}
	}, arguments.Has("include_spec"))
	if err == nil && o.limit > 0 && seen > o.limit {
		fmt.Fprintf(command.ErrOrStderr(), "There are more than these %d events: --limit=0 prints all.\n", o.limit)
	} else if err == nil && seen == 0 {
		o.warnOfNothing(command.ErrOrStderr())
	}
	return err
}
