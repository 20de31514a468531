package main

import "github.com/spf13/cobra"

func historyCommand() *cobra.Command { return &cobra.Command{Use: "history", Hidden: true} }
