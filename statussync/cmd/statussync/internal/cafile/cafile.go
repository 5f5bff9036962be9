// Package cafile reads the CA that a command is given for the history server.
package cafile

import (
	"fmt"
	"os"
)

// Read returns nothing for an empty path. An empty file is an error, since it would pass for no CA.
func Read(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	ca, err := os.ReadFile(path)
	if err == nil && len(ca) == 0 {
		return nil, fmt.Errorf("%s is empty", path)
	}
	return ca, err
}
