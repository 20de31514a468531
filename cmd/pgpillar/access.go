package main

import "github.com/spf13/cobra"

func accessCommand() *cobra.Command {
	return parent("access", "See who can reach what, and grant or end access", reviewCommands()...)
}
