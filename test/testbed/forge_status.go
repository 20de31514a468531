package testbed

import (
	"encoding/json"
	"net/http"
	"slices"
)

// setStatus refuses, as GitLab does, to go from pending to pending.
func (f *Forge) setStatus(w http.ResponseWriter, r *http.Request) {
	var status struct{ Name, Context, State, Description string }
	err := json.NewDecoder(r.Body).Decode(&status)
	commit, name, states := r.PathValue("commit"), status.Context, []string{"pending", "success", "failure", "error"}
	if f.Kind == "gitlab" {
		name, states = status.Name, []string{"pending", "running", "success", "failed", "canceled"}
	}
	key := [2]string{commit, name}
	if err != nil || name == "" || !slices.Contains(states, status.State) || f.Kind == "gitlab" && status.State == "pending" && f.states[key] == "pending" {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	if f.states[key] = status.State; status.State != "canceled" {
		f.statuses[commit] = append(f.statuses[commit], status.Description)
	}
	w.WriteHeader(http.StatusCreated)
	_, _ = w.Write([]byte("{}"))
}

// Statuses lists the descriptions that a commit has been given, in order.
func (f *Forge) Statuses(commit string) []string {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.statuses[commit])
}
