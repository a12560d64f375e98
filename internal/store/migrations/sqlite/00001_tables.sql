-- +goose Up
CREATE TABLE perch_resources (
    resource   text        NOT NULL,
    source     text        NOT NULL,
    parent     text,
    status     text        NOT NULL,
    version    integer     NOT NULL,
    reported   text        NOT NULL,
    updated_at text        NOT NULL,
    PRIMARY KEY (resource, source)
);
CREATE INDEX perch_resources_parent ON perch_resources (parent, source) WHERE parent IS NOT NULL;
CREATE INDEX perch_resources_age ON perch_resources (updated_at);

CREATE TABLE perch_timeline (
    resource    text        NOT NULL,
    source      text        NOT NULL,
    type        text        NOT NULL,
    event_id    text        NOT NULL,
    delivery_id text        NOT NULL,
    status      text        NOT NULL,
    stage       integer     NOT NULL,
    occurred_at text,
    received_at text        NOT NULL,
    body        blob        NOT NULL,
    PRIMARY KEY (resource, source, type, event_id)
);
CREATE INDEX perch_timeline_age ON perch_timeline (received_at);

CREATE TABLE perch_waits (
    resource    text        NOT NULL,
    source      text        NOT NULL,
    workflow_id text        NOT NULL,
    step        text        NOT NULL,
    types       text        NOT NULL,
    deadline    text        NOT NULL,
    PRIMARY KEY (resource, source, workflow_id, step)
);
CREATE INDEX perch_waits_age ON perch_waits (deadline);

CREATE TABLE perch_once (
    handler    text        NOT NULL,
    value      text        NOT NULL,
    event_id   text        NOT NULL,
    claimed_at text        NOT NULL,
    PRIMARY KEY (handler, value)
);
CREATE INDEX perch_once_age ON perch_once (claimed_at);

-- The highest version that was ever pruned. New resources start above it.
CREATE TABLE perch_pruned (version integer NOT NULL);
INSERT INTO perch_pruned VALUES (0);

-- How far each node's spool has drained, so that no wait times out too soon.
CREATE TABLE perch_spools (
    name        text        NOT NULL PRIMARY KEY,
    clear_until text        NOT NULL,
    reported_at text        NOT NULL
);

-- Addresses, numbers and metadata values, in lower case, by which people find a resource.
CREATE TABLE perch_lookups (
    value       text        NOT NULL,
    resource    text        NOT NULL,
    source      text        NOT NULL,
    received_at text        NOT NULL,
    PRIMARY KEY (value, resource, source)
) WITHOUT ROWID;
CREATE INDEX perch_lookups_age ON perch_lookups (received_at);

-- By this, the nodes of a task queue know that they share a store.
CREATE TABLE perch_identity (id text NOT NULL);
INSERT INTO perch_identity VALUES (lower(hex(randomblob(6))));

-- Bodies that are too large for workflow history.
CREATE TABLE perch_bodies (
    workflow_id text        NOT NULL,
    digest      text        NOT NULL,
    checked_at  text        NOT NULL,
    body        blob        NOT NULL,
    PRIMARY KEY (workflow_id, digest)
);
CREATE INDEX perch_bodies_age ON perch_bodies (checked_at);
