package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/pgpillar/pgpillar/cmd/internal/screen"
	"github.com/pgpillar/pgpillar/cmd/pgpillar/internal/forward"
	"github.com/pgpillar/pgpillar/pkg/daemon"
	"github.com/pgpillar/pgpillar/pkg/mtls"
	"github.com/pgpillar/pgpillar/pkg/wire"
)

const formatCEF = "cef"

func forwardCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "forward (--syslog HOST:PORT | --splunk URL | --file FILE)",
		Short: "Deliver the audit trail to syslog, Splunk or a file, until SIGTERM or SIGINT",
		Long: `Deliver the audit trail to syslog, Splunk or a file, until SIGTERM or SIGINT.

Events go in order and at least once, from where the last run stopped. All SIEM
certificates share that place, so run one forwarder for a fleet.`,
		Example: `  pgpillar key issue siem/main --out siem
  pgpillar audit forward --config siem/siem.yaml --syslog logs.example.com:6514 --ca-file logs-ca.pem
  pgpillar audit forward --config siem/siem.yaml --splunk https://splunk.example.com:8088 --token-file token
  pgpillar audit forward --config siem/siem.yaml --file audit.cef --format cef --once`,
		Args: arguments(0, 0),
	}
	var to destinationFlags
	to.add(cmd)
	file := cmd.Flags().String(configFlag, "", "the SIEM's configuration `FILE` (default $"+configVariable+")")
	once := cmd.Flags().Bool("once", false, "exit once no event is left, and with 1 at the first failure")
	format := formatFlag(cmd, formatJSON, formatCEF)
	cmd.Flag("format").Usage = "how to write each event"

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := to.check(cmd); err != nil {
			return withUsage(cmd, err)
		}
		forwarder, err := readForwarder(cmp.Or(*file, os.Getenv(configVariable)))
		if err != nil {
			return err
		}
		if forwarder.Sink, err = to.sink(); err != nil {
			return err
		}
		forwarder.CEF, forwarder.Once = format.name == formatCEF, *once
		delivered, err := forwarder.Run(cmd.Context())
		switch {
		case *once && err == nil:
			fmt.Printf("Forwarded %s.\n", screen.Count(delivered, "event"))
		case !*once && cmd.Context().Err() != nil:
			forwarder.Log.Info("forwarder stopped", "delivered", delivered)
			return nil //nolint:nilerr // A signal is how it ends.
		}
		return err
	}
	return cmd
}

func readForwarder(file string) (forwarder forward.Forwarder, err error) {
	if file == "" {
		return forwarder, errors.New("name a SIEM's configuration with --config; `pgpillar key issue siem/NAME` writes one")
	}
	var config struct {
		wire.Endpoint `yaml:",inline"`
		Log           daemon.LogConfig `yaml:"log"`
	}
	if _, err := daemon.ReadConfig(file, &config, &config.TLS.CAFile, &config.TLS.CertFile, &config.TLS.KeyFile, &config.SigningKeyFile); err != nil {
		return forwarder, err
	}
	forwarder.Endpoint = config.Endpoint
	forwarder.Log, err = config.Log.Logger(os.Stderr)
	return forwarder, err
}

type destinationFlags struct {
	syslog, splunk, file, tokenFile string
	tls                             mtls.Files
	messageSize                     int
}

func (d *destinationFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&d.syslog, "syslog", "", "deliver to syslog over TLS at `HOST:PORT`")
	flags.StringVar(&d.splunk, "splunk", "", "deliver to the HTTP Event Collector at `URL`")
	flags.StringVar(&d.file, "file", "", "append to `FILE`")
	flags.StringVar(&d.tokenFile, "token-file", "", "with --splunk: `FILE` that holds the collector's token")
	flags.IntVar(&d.messageSize, "max-message-size", forward.DefaultMessageSize, "with --syslog: the most `BYTES` that it takes in a message; a longer event goes in parts")
	flags.StringVar(&d.tls.CAFile, "ca-file", "", "`FILE` of the authorities that verify the destination (default the system's)")
	flags.StringVar(&d.tls.CertFile, "cert-file", "", "`FILE` of a client certificate for the destination")
	flags.StringVar(&d.tls.KeyFile, "key-file", "", "`FILE` of that certificate's key")
}

// check refuses a flag that would be ignored.
func (d *destinationFlags) check(cmd *cobra.Command) error {
	switch {
	case len(slices.DeleteFunc([]string{d.syslog, d.splunk, d.file}, func(to string) bool { return to == "" })) != 1:
		return errors.New("name one destination")
	case (d.splunk == "") != (d.tokenFile == ""):
		return errors.New("--splunk and --token-file go together")
	case (d.tls.CertFile == "") != (d.tls.KeyFile == ""):
		return errors.New("--cert-file and --key-file go together")
	case d.syslog == "" && cmd.Flags().Changed("max-message-size"):
		return errors.New("--max-message-size needs --syslog")
	case d.file != "" && d.tls != mtls.Files{}:
		return errors.New("--ca-file, --cert-file and --key-file need --syslog or --splunk")
	}
	return nil
}

func (d *destinationFlags) sink() (forward.Sink, error) {
	switch {
	case d.syslog != "":
		return forward.NewSyslog(d.syslog, d.tls, d.messageSize)
	case d.splunk != "":
		return forward.NewSplunk(d.splunk, d.tokenFile, d.tls)
	}
	return forward.NewFile(d.file)
}
