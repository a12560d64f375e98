-- +goose Up

-- An event that was recorded in bulk has no workflow. Its row in perch_timeline has
-- no body of its own, and it has no rows in perch_lookups.
ALTER TABLE perch_events ADD COLUMN is_bulk boolean NOT NULL DEFAULT false;
CREATE INDEX perch_events_bulk ON perch_events (received_at, seq) WHERE is_bulk;

-- How far each class of a node's spool has drained, as JSON.
ALTER TABLE perch_spools ADD COLUMN progress bytea;
