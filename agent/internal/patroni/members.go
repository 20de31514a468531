package patroni

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/pgpillar/pgpillar/pkg/protocol"
)

// Members gives the postgresql.connect_address of each member of the cluster, also of those without an agent.
func (m *Member) Members(ctx context.Context) (found protocol.Endpoints, _ error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, m.api.JoinPath("cluster").String(), nil)
	if err != nil {
		return found, err
	}
	response, err := m.client.Do(request)
	if err != nil {
		return found, fmt.Errorf("asking Patroni for its members: %w", err)
	}
	defer response.Body.Close()
	var cluster struct {
		Members []struct {
			Host string
			Port int
		}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&cluster); err != nil {
		return found, fmt.Errorf("the answer of Patroni, %s, does not list its members", response.Status)
	}
	for _, member := range cluster.Members {
		if member.Host != "" && member.Port != 0 {
			found.Hosts, found.Ports = append(found.Hosts, member.Host), append(found.Ports, member.Port)
		}
	}
	if same := slices.Compact(slices.Clone(found.Ports)); len(same) == 1 {
		found.Ports = same
	}
	return found, nil
}
