package commands

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gpu-toolbox/gpu/commands/internal/ledger"
	"github.com/gpu-toolbox/gpu/commands/internal/words"
)

// completionTimeout keeps a sick driver from freezing the shell.
const completionTimeout = 2 * time.Second

func complete(cmd *cobra.Command, flag string, f cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, f); err != nil {
		panic(err) // the flag's name is misspelt
	}
}

func offer(cmd *cobra.Command, flag string, choices ...string) {
	complete(cmd, flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp))
}

func (a *App) completeGPUs(cmd *cobra.Command, _ []string, typed string) (choices []string, _ cobra.ShellCompDirective) {
	a.timeout = completionTimeout
	a.connect()
	cards, _ := a.client.Cards(cmd.Context())
	listSoFar := typed[:strings.LastIndexByte(typed, ',')+1]
	for _, card := range cards {
		choices = append(choices, fmt.Sprintf("%s%d\t%s", listSoFar, card.Index, words.Clean(card.Name)))
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}

// completeUsers offers those who are on a card now.
func (a *App) completeUsers(cmd *cobra.Command, _ []string, _ string) (choices []string, _ cobra.ShellCompDirective) {
	a.timeout = completionTimeout
	a.connect()
	if l, err := ledger.Read(cmd.Context(), a.client, a.host, chooser(nil)); err == nil {
		for _, u := range l.Users(false) {
			if u.UID.Known {
				choices = append(choices, words.Clean(u.Name))
			}
		}
	}
	return choices, cobra.ShellCompDirectiveNoFileComp
}
