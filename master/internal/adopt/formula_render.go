package adopt

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing/fstest"

	"github.com/pgpillar/pgpillar/pillar"
)

const saltCall = "`salt-call pillar.item postgres --out yaml`"

// The grains that a file is rendered with. Files use the others for server settings, so
// those have two sets of values, which must both give the same result.
const (
	debianGrains = `kernel: Linux, os: Debian, os_family: Debian`
	oneMinion    = debianGrains + `, init: systemd, osrelease: '12', osmajorrelease: 12, osrelease_info: [12], oscodename: bookworm,
 osfinger: Debian-12, osarch: amd64, cpuarch: x86_64, num_cpus: 2, mem_total: 4096, virtual: kvm, host: one, nodename: one,
 domain: example.com, fqdn: one.example.com, ipv4: [127.0.0.1, 192.0.2.1], fqdn_ip4: [192.0.2.1],
 saltversion: '3006.0', saltversioninfo: [3006, 0]`
	otherMinion = debianGrains + `, init: unknown, osrelease: '8', osmajorrelease: 8, osrelease_info: [8], oscodename: jessie,
 osfinger: Debian-8, osarch: arm64, cpuarch: aarch64, num_cpus: 64, mem_total: 262144, virtual: physical, host: other, nodename: other,
 domain: example.org, fqdn: other.example.org, ipv4: [127.0.0.1, 198.51.100.1], fqdn_ip4: [198.51.100.1],
 saltversion: '2016.3.0', saltversioninfo: [2016, 3, 0]`
)

// FromFormula converts the users, databases, schemas and extensions in a pillar file of Salt's postgres-formula.
func FromFormula(file File) ([]byte, error) {
	if root, err := renderFormula(file, debianGrains); err == nil {
		return convertFormula(file, root)
	}
	var results [2][]byte
	for i, grains := range []string{oneMinion, otherMinion} {
		root, err := renderFormula(file, grains)
		if err == nil {
			results[i], err = convertFormula(file, root)
		}
		if err != nil {
			return nil, err
		}
	}
	if !bytes.Equal(results[0], results[1]) {
		return nil, pillar.Position{File: file.Name}.Errorf("its users or databases depend on a minion's grains, which are not known here; convert the output of %s instead", saltCall)
	}
	return results[0], nil
}

func renderFormula(file File, grainsText string) (*pillar.Node, error) {
	const name = "formula.sls"
	files := fstest.MapFS{"top.sls": {Data: []byte("base: {'*': [formula]}")}, name: {Data: file.Data}}
	grains, err := pillar.ParseYAML("grains", []byte("{"+grainsText+"}"))
	if err != nil {
		return nil, err
	}
	rendered, err := pillar.NewTree(files, pillar.Options{}).Render(context.Background(), pillar.Cluster{Name: "minion", Grains: grains})
	if err != nil {
		return nil, fmt.Errorf("%s\nIf the file needs other files or a minion's grains, convert the output of %s instead", strings.ReplaceAll(err.Error(), name, file.Name), saltCall)
	}
	return relocated(rendered.Root, file.Name), nil
}

// relocated copies a tree with the user's name for its file.
func relocated(node *pillar.Node, file string) *pillar.Node {
	moved := *node
	moved.Position.File, moved.Items, moved.Entries = file, nil, nil
	for _, item := range node.Items {
		moved.Items = append(moved.Items, relocated(item, file))
	}
	for _, entry := range node.Entries {
		entry.Position.File, entry.Value = file, relocated(entry.Value, file)
		moved.Entries = append(moved.Entries, entry)
	}
	return &moved
}
