package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/catalog"
	"github.com/quintet-operators/quintet/shared/startup"
)

// shownVersions keeps a row of the table on one line.
const shownVersions = 5

type search struct {
	workbench
	connection startup.Connection
	sources    []string
	output     format
}

func searchCommand() *cobra.Command {
	s := &search{}
	command := &cobra.Command{
		Use:   "search [WORD]",
		Short: "List the packages, channels and versions of catalogs",
		Example: `  extensions search rabbit                    # in the cluster's catalogs
  extensions search --catalog ./catalog       # in a directory
  extensions search --catalog registry.example.com/catalog:latest -o json`,
		Args: cobra.MaximumNArgs(1),
	}
	command.Flags().StringArrayVar(&s.sources, "catalog", nil, "A catalog's directory or image, instead of the cluster's catalogs. It can be repeated.")
	s.connection.AddFlags(command.Flags())
	s.output.addFlag(command.Flags(), formatTable)
	return s.attach(command, s.run)
}

func (s *search) run(cmd *cobra.Command, args []string) error {
	view, err := s.view(cmd)
	if err != nil {
		return err
	}
	listings, flaws, err := view.Search(strings.Join(args, ""))
	for _, flaw := range flaws {
		warn(cmd, flaw)
	}
	switch {
	case err != nil:
		return err
	case s.output != formatTable:
		return encode(cmd.OutOrStdout(), s.output, listings)
	case len(listings) == 0:
		cmd.PrintErrf("No package found. Catalogs searched: %d.\n", len(view))
		return nil
	}
	rows := [][]string{{"PACKAGE", "CHANNEL", "CATALOG", "VERSIONS"}}
	for _, l := range listings {
		versions := strings.Join(l.Versions[:min(len(l.Versions), shownVersions)], " ")
		if more := len(l.Versions) - shownVersions; more > 0 {
			versions += fmt.Sprintf(" (%d more)", more)
		}
		rows = append(rows, []string{l.Package, cmp.Or(l.Channel, "<none>"), l.Catalog, versions})
	}
	return writeTable(cmd.OutOrStdout(), rows)
}

func (s *search) view(cmd *cobra.Command) (view catalog.View, err error) {
	if len(s.sources) == 0 {
		return s.served(cmd)
	}
	for _, source := range s.sources {
		files, err := s.open(cmd.Context(), source, s.catalogs())
		if err != nil {
			return nil, err
		}
		content, err := catalog.Index(files, s.dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		view = append(view, catalog.Opened{Name: source, Content: content})
	}
	return view, nil
}

// served leaves out, with a warning, a catalog that cannot be read.
func (s *search) served(cmd *cobra.Command) (view catalog.View, err error) {
	cluster, err := s.connect(cmd, &s.connection)
	if err != nil {
		return nil, err
	}
	var catalogs ocv1.ClusterCatalogList
	if err := cluster.client.List(cmd.Context(), &catalogs); err != nil {
		return nil, err
	}
	for _, cat := range catalogs.Items {
		if content, err := cluster.resolver.Library.Content(cmd.Context(), &cat); err == nil {
			view = append(view, catalog.Opened{Name: cat.Name, Content: content})
		} else if cat.Spec.AvailabilityMode != ocv1.AvailabilityModeUnavailable {
			cmd.PrintErrf("Leaving out catalog %s: %v\n", cat.Name, err)
		}
	}
	return view, nil
}
