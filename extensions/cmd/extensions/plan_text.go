package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/quintet-operators/quintet/extensions/internal/preview"
)

// writePlans puts last what a reader needs most: what stands in the way, and the verdict.
func writePlans(out io.Writer, plans []*preview.Plan) {
	section := func(title string, lines ...string) {
		if text := strings.Join(lines, "\n"); text != "" {
			fmt.Fprintf(out, "\n%s:\n", title)
			for line := range strings.SplitSeq(text, "\n") {
				fmt.Fprintln(out, "  "+printable(line))
			}
		}
	}
	for i, plan := range plans {
		if i > 0 {
			fmt.Fprintln(out)
		}
		fmt.Fprintf(out, "Extension %s: %s\n", plan.Extension, printable(route(plan)))
		var objects, dependencies []string
		for _, change := range plan.Changes {
			objects = append(objects, change.Action+" "+change.Object)
			for line := range strings.Lines(change.Diff) {
				objects = append(objects, "    "+strings.TrimSuffix(line, "\n"))
			}
		}
		for _, d := range plan.Dependencies {
			state := "missing"
			switch {
			case d.Met:
				state = strings.TrimSuffix("met by "+d.Extension, " by ")
			case d.PlannedVersion != "":
				state = fmt.Sprintf("would install %s %s", d.Extension, d.PlannedVersion)
			}
			dependencies = append(dependencies, fmt.Sprintf("%s needs %s: %s", d.Bundle, d.Requirement, state))
		}
		section("Objects", objects...)
		section("Dependencies", dependencies...)
		section("Permissions that it gains", plan.GainedPermissions...)
		section("Unsafe changes to CRDs", plan.CRDFindings...)
		section("Rights that the installer account lacks", plan.MissingRights...)
		section("In the way", plan.Obstacles...)
		section("Afterwards", plan.Pending)
		switch {
		case !plan.Proceeds:
			fmt.Fprintln(out, "\nIt would not go through.")
		case len(plan.Path)+len(plan.Changes) == 0:
			fmt.Fprintln(out, "\nNothing would change.")
		default:
			fmt.Fprintln(out, "\nIt would go through.")
		}
	}
}

func route(plan *preview.Plan) string {
	versions := []string{"not installed"}
	if plan.Installed != nil {
		versions[0] = plan.Installed.Version
	} else if plan.Arriving != nil {
		versions[0] = plan.Arriving.Version + " (not yet installed, and still rolling out)"
	}
	for _, bundle := range plan.Path {
		versions = append(versions, bundle.Version)
	}
	return strings.Join(versions, " -> ")
}
