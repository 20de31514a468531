package approval

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/pgpillar/pgpillar/master/internal/fleet"
	"github.com/pgpillar/pgpillar/master/internal/forge"
)

// errNotListed is for an account that has nothing to do with anyone in fleet.yaml.
var errNotListed = errors.New("is not listed under `people` in fleet.yaml")

// Pin is the account that a login in fleet.yaml stands for. It is kept when the login leaves
// fleet.yaml, so that listing the login again does not let in whoever has claimed it since.
type Pin struct {
	ID int64 `json:"id"`
}

// Pins keeps pins across restarts.
type Pins interface {
	Get(name string) (Pin, bool)
	Put(ctx context.Context, name string, pin Pin) error
}

// Directory looks up a forge's accounts.
type Directory interface {
	Kind() string
	Host() string
	Account(ctx context.Context, login string) (forge.Account, error)
}

// Accounts ties a forge's accounts to people by number: the one in fleet.yaml, or else the one that had the login when it was first seen.
type Accounts struct {
	Forge Directory
	Pins  Pins

	// mu keeps two accounts from being the first with one login.
	mu sync.Mutex
}

func (a *Accounts) key(login string) string { return a.Forge.Host() + " " + login }

// id is zero while a person's account is not known.
func (a *Accounts) id(person fleet.Person) int64 {
	if id := person.IDs[a.Forge.Kind()]; id != 0 {
		return id
	}
	pin, _ := a.Pins.Get(a.key(person.Logins[a.Forge.Kind()]))
	return pin.ID
}

// Person returns whose account it is. The error completes a sentence that begins with the account.
func (a *Accounts) Person(ctx context.Context, f *fleet.Fleet, account forge.Account) (string, error) {
	if account.ID == 0 {
		return "", errNotListed
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	kind := a.Forge.Kind()
	var owners []string
	for name, person := range f.People {
		if a.id(person) == account.ID {
			owners = append(owners, name)
		}
	}
	slices.Sort(owners)
	listed := f.PersonAt(kind, account.Login)
	switch {
	case len(owners) == 1:
		return owners[0], nil
	case len(owners) > 1:
		return "", fmt.Errorf("belongs to %s at once; give each their own `%s_id` in fleet.yaml", strings.Join(owners, " and "), kind)
	case listed == "":
		return "", errNotListed
	case a.id(f.People[listed]) != 0:
		return "", fmt.Errorf("has the login of %s, whose account has the id %d; if %[1]s has a new account, set `%[3]s_id: %[4]d` in fleet.yaml, and otherwise correct the login",
			listed, a.id(f.People[listed]), kind, account.ID)
	}
	if err := a.Pins.Put(ctx, a.key(f.People[listed].Logins[kind]), Pin{account.ID}); err != nil {
		return "", fmt.Errorf("could not be recorded as the account of %s: %w", listed, err)
	}
	return listed, nil
}

// PinAll pins each listed login now, so that it cannot change hands before its first request.
func (a *Accounts) PinAll(ctx context.Context, f *fleet.Fleet) error {
	var faults []error
	for _, name := range slices.Sorted(maps.Keys(f.People)) {
		err := a.pin(ctx, f, name)
		if err == nil {
			continue
		}
		faults = append(faults, fmt.Errorf("person %q: %w", name, err))
		if _, unanswered := errors.AsType[lookupError](err); unanswered {
			break
		}
	}
	return errors.Join(faults...)
}

// lookupError says that the forge did not answer, and so will not for the next person either.
type lookupError struct{ error }

func (a *Accounts) pin(ctx context.Context, f *fleet.Fleet, name string) error {
	person, kind := f.People[name], a.Forge.Kind()
	login, given := person.Logins[kind], person.IDs[kind]
	pin, pinned := a.Pins.Get(a.key(login))
	switch {
	case login == "" || pinned && (given == 0 || given == pin.ID):
		return nil
	case given != 0:
		// The old account must not come back when the id is taken out of fleet.yaml.
		a.mu.Lock()
		defer a.mu.Unlock()
		return a.Pins.Put(ctx, a.key(login), Pin{given})
	}
	account, err := a.Forge.Account(ctx, login)
	if errors.Is(err, forge.ErrNoAccount) {
		return fmt.Errorf("%s has no account %q, so anyone could claim that login; correct it in fleet.yaml", kind, login)
	} else if err != nil {
		return lookupError{err}
	}
	switch owner, err := a.Person(ctx, f, account); {
	case err != nil:
		return fmt.Errorf("%s %w", a.describe(account), err)
	case owner != name:
		return fmt.Errorf("%s belongs to %s; correct the logins in fleet.yaml", a.describe(account), owner)
	}
	return nil
}

func (a *Accounts) describe(account forge.Account) string {
	return fmt.Sprintf("the %s account %q (id %d)", a.Forge.Kind(), account.Login, account.ID)
}
