package takeover

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// State is how far a takeover has come.
type State string

// The states.
const (
	Absent     State = "Absent"
	Blocked    State = "Blocked"
	Ready      State = "Ready"
	Unfinished State = "Unfinished"
	Complete   State = "Complete"
)

var verdicts = map[State]string{
	Absent:     "Neither it nor this component is installed. There is nothing to take over.",
	Blocked:    "It cannot be taken over until what is in the way is gone.",
	Ready:      "It can be taken over. Run the commands in order, and then this check again.",
	Unfinished: "The takeover is not finished.",
	Complete:   "The takeover is complete, or there was nothing to take over.",
}

// Report is the result of a check.
type Report struct {
	System string `json:"system"`
	State  State  `json:"state"`
	// Namespace is the one for our release.
	Namespace string   `json:"namespace"`
	Found     []string `json:"found,omitempty"`
	Obstacles []string `json:"obstacles,omitempty"`
	// Waiting is what has yet to happen by itself.
	Waiting     []string `json:"waiting,omitempty"`
	NeverDelete []string `json:"neverDelete,omitempty"`
	Notes       []string `json:"notes,omitempty"`
	// Values are the chart's, by their path.
	Values   map[string]json.RawMessage `json:"values,omitempty"`
	Commands []Command                  `json:"commands,omitempty"`
}

// Set adds a chart value that keeps behaviour as it is.
func Set[T any](r *Report, path string, value T) {
	r.Values[path], _ = json.Marshal(value) // Values are plain.
}

// Block adds an obstacle.
func (r *Report) Block(format string, args ...any) {
	r.Obstacles = append(r.Obstacles, fmt.Sprintf(format, args...))
}

// Command is a program's name and its arguments.
type Command []string

// Kubectl returns a command of kubectl.
func Kubectl(args ...string) Command { return append(Command{"kubectl"}, args...) }

var plainWord = regexp.MustCompile(`^[-\w./:=,@]+$`)

// String is the command as a line for a POSIX shell.
func (c Command) String() string {
	words := slices.Clone(c)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

func (r *Report) settings() (lines []string) {
	for _, path := range slices.Sorted(maps.Keys(r.Values)) {
		lines = append(lines, path+"="+string(r.Values[path]))
	}
	return lines
}

func (r *Report) write(out io.Writer) {
	var commands []string
	for _, c := range r.Commands {
		commands = append(commands, c.String())
	}
	for _, section := range []struct {
		title string
		lines []string
	}{
		{"Found of " + r.System, r.Found}, {"Never delete", r.NeverDelete}, {"Chart values that keep its behaviour", r.settings()},
		{"Note", r.Notes}, {"In the way", r.Obstacles}, {"Commands", commands}, {"Waiting", r.Waiting},
	} {
		if len(section.lines) > 0 {
			fmt.Fprintf(out, "%s:\n  %s\n\n", section.title, strings.Join(section.lines, "\n  "))
		}
	}
	fmt.Fprintf(out, "%s: %s\n", r.System, verdicts[r.State])
}
