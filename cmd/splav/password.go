package main

import (
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	maxPasswordBytes      = 1024
	adminPasswordVariable = "SPLAV_ADMIN_PASSWORD"
)

// readPassword takes one line, without what an editor or echo adds to it.
func readPassword(from io.Reader, source string) (string, error) {
	text, err := io.ReadAll(io.LimitReader(from, 2*maxPasswordBytes))
	if err != nil {
		return "", fmt.Errorf("reading the password from %s: %w", source, err)
	}
	password := strings.Trim(strings.TrimPrefix(string(text), "\uFEFF"), "\r\n")
	if password == "" || len(password) > maxPasswordBytes || strings.ContainsAny(password, "\x00\r\n") {
		return "", fmt.Errorf("%s must hold a password: one line of 1 to %d bytes", source, maxPasswordBytes)
	}
	return password, nil
}

func readPasswordFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	return readPassword(file, path)
}

// setAdminPassword reads the file, or else the variable. No flag takes the
// password itself, since every user of a machine can see a process's arguments.
func setAdminPassword(c *serveConfig, path string) (err error) {
	if c.AdminPassword = os.Getenv(adminPasswordVariable); path != "" {
		c.AdminPassword, err = readPasswordFile(path)
	}
	return err
}
