package main

import "github.com/spf13/cobra"

func suspendCommand() *cobra.Command { return &cobra.Command{Use: "suspend", Hidden: true} }

func resumeCommand() *cobra.Command { return &cobra.Command{Use: "resume", Hidden: true} }
