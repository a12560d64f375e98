package main

import (
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"
)

type incident struct {
	Domain string   `json:"domain"`
	Rota   []string `json:"rota"`
}

// page rings each team in turn until one answers with the signal "ack", and
// returns that team. A loop like this is what a workflow step is for.
func page(ctx workflow.Context, in incident) (string, error) {
	ctx = workflow.WithStartToCloseTimeout(ctx, time.Minute)
	for _, team := range in.Rota {
		if err := workflow.ExecuteActivity(ctx, ring, team, in.Domain).Get(ctx, nil); err != nil {
			return "", err
		}
		if answered, _ := workflow.GetSignalChannel(ctx, "ack").ReceiveWithTimeout(ctx, 10*time.Minute, nil); answered {
			return team, nil
		}
	}
	return "", fmt.Errorf("nobody answered about %q", in.Domain)
}

// ring is where a call to your paging service goes.
func ring(_ context.Context, team, domain string) error {
	_, err := fmt.Printf("ringing %s about %q\n", team, domain)
	return err
}
