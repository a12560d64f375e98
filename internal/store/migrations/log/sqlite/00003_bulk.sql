-- +goose Up

-- An event that was recorded in bulk has no workflow. Its row in perch_timeline has
-- no body of its own, and it has no rows in perch_lookups.
ALTER TABLE perch_events ADD COLUMN is_bulk boolean NOT NULL DEFAULT false;
CREATE INDEX perch_events_bulk ON perch_events (received_at, seq) WHERE is_bulk;

-- How far each class of a node's spool has drained, as JSON.
ALTER TABLE perch_spools ADD COLUMN progress blob;

-- The terms are kept in generations of 16,384 events, so that new events change only a few pages.
ALTER TABLE perch_terms RENAME TO perch_terms_old;
CREATE TABLE perch_terms (
    term        bigint NOT NULL,
    received_at bigint NOT NULL,
    seq         bigint NOT NULL,
    generation  bigint NOT NULL, -- seq >> 14
    PRIMARY KEY (generation, term, received_at, seq)
) WITHOUT ROWID;
INSERT INTO perch_terms SELECT term, received_at, seq, seq >> 14 FROM perch_terms_old ORDER BY 4, 1, 2, 3;
DROP TABLE perch_terms_old;

-- The generations that have rows. It reads one row of each.
CREATE VIEW perch_generations AS
    WITH RECURSIVE found (n) AS (
        SELECT min(generation) FROM perch_terms
        UNION ALL
        SELECT (SELECT min(generation) FROM perch_terms WHERE generation > n) FROM found WHERE n IS NOT NULL
    )
    SELECT n AS generation FROM found WHERE n IS NOT NULL;
