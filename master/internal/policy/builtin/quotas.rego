package builtin.quotas

import data.builtin.lib

params := data.policies["builtin.quotas"].params

deny contains sprintf("team %s has %d of type %s in this cluster, and its quota is %d", [team, used, type, limit]) if {
	some type, limit in params.team
	some team, _ in data.fleet.teams
	used := count([rc | some rc in lib.managed; rc.type == type; rc.team == team])
	used > limit
}

deny contains sprintf("the cluster has %d of type %s, and its quota is %d", [used, type, limit]) if {
	some type, limit in params.cluster
	used := count([rc | some rc in lib.managed; rc.type == type])
	used > limit
}
