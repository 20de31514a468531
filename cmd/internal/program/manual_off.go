//go:build !manual

package program

import "github.com/spf13/cobra"

func addManual(*cobra.Command) {}
