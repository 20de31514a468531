package program

import (
	"fmt"
	"os"
	"os/user"
)

// Actor names whoever runs this program for the audit trail, as user@host.
func Actor() string {
	name := fmt.Sprint("uid ", os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	host, _ := os.Hostname() // The user alone is still worth recording.
	return name + "@" + host
}
