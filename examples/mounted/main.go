// Mounted is a service with an Echo server and a Temporal worker of its own,
// which adds Perch to both. It links neither Perch's commands nor Temporal's server.
package main

import (
	"cmp"
	"context"
	"log"
	"net/http"
	"os"

	"github.com/labstack/echo/v4"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/perch/perch/activities"
	"github.com/perch/perch/config"
	"github.com/perch/perch/receiver"
	"github.com/perch/perch/workflows"
)

const taskQueue = "shop"

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	cfg, err := config.Load("perch.yaml", config.Options{NoStore: true})
	if err != nil {
		return err
	}
	temporal, err := client.DialContext(ctx, client.Options{HostPort: os.Getenv("TEMPORAL_ADDRESS")})
	if err != nil {
		return err
	}
	defer temporal.Close()
	if err := workflows.RegisterSearchAttributes(ctx, temporal, client.DefaultNamespace); err != nil {
		return err
	}

	steps, err := activities.New(activities.Options{Config: cfg})
	if err != nil {
		return err
	}
	defer steps.Close()
	w := worker.New(temporal, taskQueue, worker.Options{})
	workflows.Register(w)
	steps.Register(w)
	if err := w.Start(); err != nil {
		return err
	}
	defer w.Stop()

	webhooks, err := receiver.New(receiver.Options{
		Starter: workflows.Starter{Client: temporal, TaskQueue: taskQueue},
		Sources: cfg.ReceiverSources(),
	})
	if err != nil {
		return err
	}
	e := echo.New()
	e.GET("/", func(c echo.Context) error { return c.String(http.StatusOK, "the shop\n") })
	webhooks.Mount(e) // with net/http: mux.Handle("/webhooks/", webhooks)
	return e.Start(cmp.Or(os.Getenv("LISTEN"), ":8080"))
}
