create table bounces (
    event_id    text primary key,
    recipient   text not null,
    kind        text not null,
    description text,
    bounced_at  timestamptz not null
);
create index on bounces (kind, bounced_at);
