package main

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/weft-lab/weft/internal/plan"
)

// prompt is `weft run --cli`.
func prompt(*cobra.Command, *plan.Experiment) error {
	return errors.New("--cli needs --target mininet")
}
