package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/quintet-operators/quintet/shared/text"
)

// format is the flag -o.
type format string

const (
	formatTable format = "table"
	formatJSON  format = "json"
	formatYAML  format = "yaml"
)

func (f *format) addFlag(flags *pflag.FlagSet, byDefault format) {
	*f = byDefault
	flags.VarP(f, "output", "o", "table, json or yaml.")
}

func (*format) Type() string     { return "format" }
func (f *format) String() string { return string(*f) }

func (f *format) Set(text string) error {
	if *f = format(text); *f != formatTable && *f != formatJSON && *f != formatYAML {
		return errors.New("want table, json or yaml")
	}
	return nil
}

func warn(cmd *cobra.Command, message string) {
	cmd.PrintErrln("Warning:", printable(message))
}

func encode[T any](out io.Writer, f format, value T) error {
	if f == formatJSON {
		encoder := json.NewEncoder(out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	text, err := yaml.Marshal(value)
	if err == nil {
		_, err = out.Write(text)
	}
	return err
}

// encodeObjects writes what kubectl can apply: YAML documents, or a List in JSON.
func encodeObjects[T client.Object](out io.Writer, f format, objects []T) error {
	if f == formatJSON {
		return encode(out, f, struct {
			APIVersion string `json:"apiVersion"`
			Kind       string `json:"kind"`
			Items      []T    `json:"items"`
		}{"v1", "List", objects})
	}
	for _, obj := range objects {
		fmt.Fprintln(out, "---")
		if err := encode(out, f, obj); err != nil {
			return err
		}
	}
	return nil
}

func writeTable(out io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	for _, row := range rows {
		for i := range row {
			row[i] = printable(row[i])
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	return table.Flush()
}

// printable keeps a catalog's text from steering the terminal.
func printable(words string) string { return text.Printable(words, '?') }
