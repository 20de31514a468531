package program

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/pkg/daemon"
)

type build struct {
	Version string `json:"version"`
	// Commit and Modified are set if the program was built in a git checkout.
	Commit   string `json:"commit,omitempty"`
	Modified bool   `json:"modified,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

func thisBuild() build {
	b := build{Version: daemon.Version(), Go: runtime.Version(), Platform: runtime.GOOS + "/" + runtime.GOARCH}
	if info, known := debug.ReadBuildInfo(); known {
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				b.Commit = setting.Value
			case "vcs.modified":
				b.Modified = setting.Value == "true"
			}
		}
	}
	return b
}

func (b build) String() string {
	details := []string{b.Version, b.Go, b.Platform}
	if b.Commit != "" {
		details = append(details, "commit "+b.Commit)
	}
	if b.Modified {
		details = append(details, "modified")
	}
	return strings.Join(details, ", ")
}

// Complete gives root what both programs have: version, --version and, in a build for packages, manual.
// It also refuses repeated flags, so it comes after all commands and flags are added.
func Complete(root *cobra.Command) *cobra.Command {
	root.Version = thisBuild().String()
	root.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	// Declared here, since cobra's own would reserve -v.
	root.Flags().Bool("version", false, "print the version")
	root.AddCommand(versionCommand(root))
	addManual(root)
	refuseRepeats(root)
	help := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		cmd.Flags().VisitAll(countUses) // Cobra adds --help itself, later.
		help(cmd, args)
	})
	return root
}

func versionCommand(root *cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Example: "  " + root.Name() + " version --format json", Args: cobra.NoArgs}
	asJSON := JSONFlag(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		if *asJSON {
			return PrintVersioned(thisBuild())
		}
		_, err := fmt.Println(root.Name(), root.Version)
		return err
	}
	return cmd
}
