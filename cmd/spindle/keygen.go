package main

import (
	"crypto/rand"
	"encoding/hex"
	"fmt"

	"github.com/spf13/cobra"
)

const keyBytes = 32

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen",
		Short: "Print a new key for SPINDLE_KEY",
		Long: `Keygen prints 256 random bits as 64 hexadecimal digits.

Nodes that have the same SPINDLE_KEY admit each other and nobody else, and
encrypt what they send over TCP. No command takes a key as a flag, because other
users can read command lines.`,
		Example: `  (umask 077; spindle keygen > spindle.key)
  SPINDLE_KEY=$(cat spindle.key) spindle pipe --listen 0.0.0.0:7000`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: failing(func(cmd *cobra.Command) error {
			key := make([]byte, keyBytes)
			_, _ = rand.Read(key) // never fails
			_, err := fmt.Fprintln(cmd.OutOrStdout(), hex.EncodeToString(key))
			return err
		}),
	}
}
