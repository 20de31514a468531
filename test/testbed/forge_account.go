package testbed

import (
	"slices"
	"strings"
)

type forgeAccount struct {
	id    int64
	login string
}

// forgeAccounts has an account for every login, except for one that was given up and has not been used since.
type forgeAccounts struct {
	all      []*forgeAccount
	givenUp  []string
	lookedUp []string
}

func (a *forgeAccounts) find(login string) *forgeAccount {
	for _, account := range a.all {
		if strings.EqualFold(account.login, login) {
			return account
		}
	}
	return nil
}

func (a *forgeAccounts) claim(login string) *forgeAccount {
	if account := a.find(login); account != nil {
		return account
	}
	account := &forgeAccount{int64(1000 + len(a.all)), login}
	a.all = append(a.all, account)
	return account
}

func (a *forgeAccounts) lookUp(login string) *forgeAccount {
	a.lookedUp = append(a.lookedUp, login)
	if slices.Contains(a.givenUp, login) {
		return a.find(login)
	}
	return a.claim(login)
}

// AccountID returns the number of the account that has a login now.
func (f *Forge) AccountID(login string) int64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.accounts.claim(login).id
}

// Rename gives an account another login, also in its past requests. A later request with the old login is by a new account.
func (f *Forge) Rename(login, to string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.accounts.claim(login).login = to
	f.accounts.givenUp = append(f.accounts.givenUp, login)
}

// LookedUp tells whether a client has asked who has a login.
func (f *Forge) LookedUp(login string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Contains(f.accounts.lookedUp, login)
}
