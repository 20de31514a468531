package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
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

Events are delivered in order and at least once, starting where the last run stopped.
The master remembers one position for each SIEM identity, so issue one identity for
each destination.`,
		Example: `  pgpillar key issue siem/main --out siem
  pgpillar audit forward --config siem/siem.yaml --syslog logs.example.com:6514 --ca-file logs-ca.pem
  pgpillar audit forward --config siem/siem.yaml --splunk https://splunk.example.com:8088 --token-file token
  pgpillar audit forward --config siem/siem.yaml --file audit.cef --format cef --once
  pgpillar audit forward --config siem/siem.yaml --file again.jsonl --since 2d --once`,
		Args: arguments(0, 0),
	}
	var to destinationFlags
	to.add(cmd)
	file := cmd.Flags().String(configFlag, "", "the SIEM's configuration `FILE` (default $"+configVariable+")")
	once := cmd.Flags().Bool("once", false, "exit when all events are delivered; exit with 1 at the first failure")
	var since time.Time
	cmd.Flags().Var((*instant)(&since), "since", "deliver the events from this `TIME` on again: 2030-01-31, 2030-01-31T18:00:00Z, or an age such as 90m or 7d")
	format := formatFlag(cmd, formatJSON, formatCEF)
	cmd.Flag("format").Usage = "how to write each event"

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := to.check(cmd); err != nil {
			return withUsage(cmd, err)
		}
		if since.After(time.Now()) {
			return errors.New("--since is in the future; it replays events, and never skips any")
		}
		config, err := readSIEMConfig(cmp.Or(*file, os.Getenv(configVariable)))
		if err != nil {
			return err
		}
		registry := prometheus.NewRegistry()
		forwarder := forward.Forwarder{
			Endpoint: config.Endpoint, Consumer: config.Consumer, Since: since,
			CEF: format.name == formatCEF, Once: *once, Metrics: forward.NewMetrics(registry),
		}
		if forwarder.Log, err = config.Log.Logger(os.Stderr); err != nil {
			return err
		}
		if forwarder.Sink, err = to.sink(); err != nil {
			return err
		}
		if config.HTTP != (daemon.HTTPConfig{}) && !*once {
			server, err := config.HTTP.Serve(daemon.Probes(registry, forwarder.Metrics.Ready), forwarder.Log)
			if err != nil {
				return err
			}
			defer server.Close()
			forwarder.Log.Info("serving metrics", "http", server.Addr)
		}
		delivered, err := forwarder.Run(cmd.Context())
		switch {
		case *once && err == nil:
			fmt.Printf("Forwarded %s.\n", screen.Count(delivered, "event"))
		case !*once && cmd.Context().Err() != nil:
			forwarder.Log.Info("forwarder stopped", "delivered", delivered)
			return nil // A signal is how it ends.
		}
		return err
	}
	return cmd
}

// siemConfig is siem.yaml.
type siemConfig struct {
	wire.Endpoint `yaml:",inline"`
	Consumer      string            `yaml:"consumer"`
	HTTP          daemon.HTTPConfig `yaml:"http"`
	Log           daemon.LogConfig  `yaml:"log"`
}

func readSIEMConfig(file string) (config siemConfig, err error) {
	if file == "" {
		return config, errors.New("name a SIEM's configuration with --config; `pgpillar key issue siem/NAME` writes one")
	}
	_, err = daemon.ReadConfig(file, &config, &config.TLS.CAFile, &config.TLS.CertFile, &config.TLS.KeyFile, &config.SigningKeyFile, &config.HTTP.CertFile, &config.HTTP.KeyFile)
	return config, err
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
	flags.IntVar(&d.messageSize, "max-message-size", forward.DefaultMessageSize, "with --syslog: the largest message in `BYTES`; a longer event is split into parts")
	flags.StringVar(&d.tls.CAFile, "ca-file", "", "`FILE` with the CA certificates of the destination (default: the system's)")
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
