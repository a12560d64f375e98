create table orders (
    id            text primary key,
    email_status  text,
    email_version bigint not null default 0
);
