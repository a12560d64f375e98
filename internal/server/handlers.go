package server

import (
	"context"
	"errors"
	"net"
	"net/http"

	"github.com/labstack/echo/v4"

	"github.com/perch/perch/internal/admin"
	"github.com/perch/perch/internal/disk/datadir"
	"github.com/perch/perch/internal/ops"
	"github.com/perch/perch/internal/ops/alerts"
	"github.com/perch/perch/internal/server/listen"
)

// startServing builds the public and admin handlers, and serves them on any ports that were opened.
func (n *Node) startServing(context.Context) error {
	service := &ops.Service{
		Starter:       n.workflowStarter(),
		DataConverter: n.opts.Temporal.DataConverter,
		Namespace:     n.info.Namespace,
		UI:            n.info.TemporalUI,
		Store:         n.store,
		ExternalStore: n.opts.Store != storeSQLite,
		Spool:         n.spool,
		Data:          n.info.DataDir,
		Dir:           n.dataDir,
		DropTasks:     n.dropTasks,
		Retention:     n.opts.Retention,
		Tracker:       &n.tracker,
		SpoolName:     n.reportingName(),
		Files:         n.files,
		Embedded:      n.opts.usesEmbedded(),
		Keys:          n.keys,
		Monitor:       n.monitor,
		Problems:      n.problems,
		Breakers:      &n.breakers,
		Node:          n,
	}
	n.startLogUpkeep(service)
	n.serve(n.adminListener, &n.adminGate, admin.Handler(admin.Options{Service: service, Token: n.opts.AdminToken}))
	n.runInBackground((&alerts.Watcher{Server: service, Log: n.log}).Run)
	n.serve(n.publicListener, &n.publicGate, n.publicRoutes())
	return nil
}

func (n *Node) publicRoutes() http.Handler {
	routes := echo.New()
	if n.receiver != nil {
		n.receiver.Mount(routes)
		// A source may have a path of its own, and a reload may change it.
		routes.RouteNotFound("/*", echo.WrapHandler(n.receiver))
	}
	addProbe(routes, "/healthz", func(context.Context) error { return nil })
	addProbe(routes, "/readyz", n.publicReadyCheck())
	return routes
}

// addProbe adds a route that answers 200 while check succeeds, and otherwise 503.
func addProbe(routes *echo.Echo, path string, check func(context.Context) error) {
	handle := func(c echo.Context) error {
		err := check(c.Request().Context())
		if damage, ok := errors.AsType[*datadir.DamageError](err); ok {
			// This port is public, so the response leaves out the folder and the details.
			return c.String(http.StatusServiceUnavailable, damage.File+" "+damage.State+"; run perch doctor\n")
		}
		if err != nil {
			return c.String(http.StatusServiceUnavailable, "events cannot be stored now\n")
		}
		return c.String(http.StatusOK, "ok\n")
	}
	methods := []string{http.MethodGet, http.MethodHead}
	routes.Match(methods, path, handle)
	routes.Match(methods, path+"/", handle)
}

// Handler returns the public handler, for the caller's own server.
func (n *Node) Handler() http.Handler { return &n.publicGate }

// AdminHandler returns the admin handler, for the caller's own server. That server may
// be open to the world, so without a token only clients on this machine are answered.
func (n *Node) AdminHandler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host, _, _ := net.SplitHostPort(r.RemoteAddr) // An address that cannot be read is not loopback.
		if n.opts.AdminToken == "" && !listen.IsLoopback(host) {
			http.Error(w, "without an admin token, Perch answers only clients on its own machine", http.StatusForbidden)
			return
		}
		n.adminGate.ServeHTTP(w, r)
	})
}
