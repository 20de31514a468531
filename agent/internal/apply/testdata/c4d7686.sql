-- A server and its ledger of format 2, as pg_dumpall shows what c4d7686 left. Its second pillar retired leaver, byhand
-- and dbas, and deleted the password line of quiet. The passwords are sesame, and by-hand for the one that it never set.
CREATE ROLE app;
ALTER ROLE app WITH NOSUPERUSER INHERIT NOCREATEROLE NOCREATEDB LOGIN NOREPLICATION NOBYPASSRLS PASSWORD 'SCRAM-SHA-256$4096:ShZb/6qelyZI92FnOsSZoA==$OCivp1kGVsUzcMizeBBCvq9AmS1jh8Ymfnd+HO3WMvU=:beqInsLW3mzlxt7zG006lCSTsj5AJ+mj519k3C6d/cQ=';
CREATE ROLE byhand;
ALTER ROLE byhand WITH NOSUPERUSER INHERIT NOCREATEROLE NOCREATEDB NOLOGIN NOREPLICATION NOBYPASSRLS PASSWORD 'SCRAM-SHA-256$4096:UilkO7S++LYZiOK4YhfiwA==$jcStLLG3h3LrzIIIZGQrfZDdSj9/bgRbUMY0vFBKCqI=:qSnJYjUsIWnhAYdAMD2avyWgrOR3QUZN7h490idzWMk=';
CREATE ROLE dbas;
ALTER ROLE dbas WITH SUPERUSER INHERIT NOCREATEROLE NOCREATEDB NOLOGIN NOREPLICATION NOBYPASSRLS;
CREATE ROLE leaver;
ALTER ROLE leaver WITH NOSUPERUSER INHERIT NOCREATEROLE NOCREATEDB NOLOGIN NOREPLICATION NOBYPASSRLS PASSWORD 'SCRAM-SHA-256$4096:E6iQp3TY4r91uuaGw6BRSQ==$JR2AMbpAfT78Eiiy3jipEVHKLYpegv0BQ/Y3UNTvAoI=:3t85aWmmVENAPtyjSRiFz7/vipuCJq/bsaBT2Jux6FU=';
CREATE ROLE outside;
ALTER ROLE outside WITH NOSUPERUSER INHERIT NOCREATEROLE NOCREATEDB LOGIN NOREPLICATION NOBYPASSRLS;
CREATE ROLE quiet;
ALTER ROLE quiet WITH NOSUPERUSER INHERIT NOCREATEROLE NOCREATEDB LOGIN NOREPLICATION NOBYPASSRLS PASSWORD 'SCRAM-SHA-256$4096:EtXjcj2HH7jh3wYwbLyf2A==$bFImrUsUUtsY7grK+/vKioO8uEEM3xFutZqJcTkYZKc=:YopOycTjdW2p2IJhRR0BFiQdDBlyivN534WcXNYYcyI=';
CREATE ROLE readers;
ALTER ROLE readers WITH NOSUPERUSER INHERIT NOCREATEROLE NOCREATEDB NOLOGIN NOREPLICATION NOBYPASSRLS;
GRANT dbas TO outside GRANTED BY postgres;
GRANT readers TO outside GRANTED BY postgres;
\connect postgres
CREATE SCHEMA pgpillar;
ALTER SCHEMA pgpillar OWNER TO postgres;
CREATE TABLE pgpillar.chain (
    single boolean DEFAULT true NOT NULL,
    name text DEFAULT ''::text NOT NULL,
    number bigint DEFAULT 0 NOT NULL,
    hash text DEFAULT ''::text NOT NULL,
    CONSTRAINT chain_single_check CHECK (single)
);
ALTER TABLE pgpillar.chain OWNER TO postgres;
CREATE TABLE pgpillar.intent (
    id bigint NOT NULL,
    xid xid8,
    pid integer NOT NULL,
    database text NOT NULL,
    before text NOT NULL,
    events json NOT NULL
);
ALTER TABLE pgpillar.intent OWNER TO postgres;
ALTER TABLE pgpillar.intent ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME pgpillar.intent_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pgpillar.lock (
);
ALTER TABLE pgpillar.lock OWNER TO postgres;
CREATE TABLE pgpillar.managed (
    type text NOT NULL,
    database text NOT NULL,
    name text NOT NULL,
    standing text NOT NULL,
    role_oid oid NOT NULL
);
ALTER TABLE pgpillar.managed OWNER TO postgres;
CREATE TABLE pgpillar.orders (
    single boolean DEFAULT true NOT NULL,
    orders json DEFAULT '{}'::json NOT NULL,
    shut json DEFAULT '[]'::json NOT NULL,
    CONSTRAINT orders_single_check CHECK (single)
);
ALTER TABLE pgpillar.orders OWNER TO postgres;
CREATE TABLE pgpillar.outbox (
    id bigint NOT NULL,
    event json NOT NULL
);
ALTER TABLE pgpillar.outbox OWNER TO postgres;
ALTER TABLE pgpillar.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME pgpillar.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE pgpillar.password (
    role text NOT NULL,
    role_oid oid NOT NULL,
    iterations integer NOT NULL,
    salt bytea,
    digest bytea NOT NULL
);
ALTER TABLE pgpillar.password OWNER TO postgres;
CREATE TABLE pgpillar.password_time (
    role_oid oid NOT NULL,
    role text NOT NULL,
    set_at timestamp with time zone NOT NULL
);
ALTER TABLE pgpillar.password_time OWNER TO postgres;
CREATE TABLE pgpillar.state (
    single boolean DEFAULT true NOT NULL,
    format integer NOT NULL,
    cluster text NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    counter bigint DEFAULT 0 NOT NULL,
    commit text DEFAULT ''::text NOT NULL,
    CONSTRAINT state_single_check CHECK (single)
);
ALTER TABLE pgpillar.state OWNER TO postgres;
INSERT INTO pgpillar.chain VALUES (true, 'ledger-7AKROGSBHCZ7ECU5', 22, 'd574dcec04c1bed1c4a7bdfdb37849a523313a824177d5f427562a8299ac8eda');
INSERT INTO pgpillar.managed VALUES ('database', '', 'shop', 'declared', 0);
INSERT INTO pgpillar.managed VALUES ('grant', '', 'everyone', 'declared', 0);
INSERT INTO pgpillar.managed VALUES ('group', '', 'dbas', 'retired', 16463);
INSERT INTO pgpillar.managed VALUES ('group', '', 'readers', 'declared', 0);
INSERT INTO pgpillar.managed VALUES ('schema', 'shop', 'sales', 'declared', 0);
INSERT INTO pgpillar.managed VALUES ('user', '', 'app', 'declared', 0);
INSERT INTO pgpillar.managed VALUES ('user', '', 'byhand', 'retired', 16385);
INSERT INTO pgpillar.managed VALUES ('user', '', 'leaver', 'retired', 16464);
INSERT INTO pgpillar.managed VALUES ('user', '', 'quiet', 'declared', 0);
INSERT INTO pgpillar.orders VALUES (true, '{}', '[]');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (1, '{"specversion":"1.0","id":"9d2ef68a-8d0c-432d-b1b9-ba3dc4417ac2","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.app","time":"2026-12-29T16:33:07.118927232Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":1,"chainhash":"11557d6204d64a8500673f732c1bcb4ef9c8a9596d24cf430b29a7e4c6f46646","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"CREATE ROLE \"app\" LOGIN","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (2, '{"specversion":"1.0","id":"ee6596aa-b7f0-4e01-8027-9c21e621a52a","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"group.dbas","time":"2026-12-29T16:33:07.118929106Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":2,"chainprev":"11557d6204d64a8500673f732c1bcb4ef9c8a9596d24cf430b29a7e4c6f46646","chainhash":"6d4cb06e0cbfa8687ff69e4d658a0b1231d8474d60f9620eac1badce2e48d3bb","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"CREATE ROLE \"dbas\" SUPERUSER","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (3, '{"specversion":"1.0","id":"46d0b288-9c69-4408-a173-03bec8dc6272","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.leaver","time":"2026-12-29T16:33:07.118930088Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":3,"chainprev":"6d4cb06e0cbfa8687ff69e4d658a0b1231d8474d60f9620eac1badce2e48d3bb","chainhash":"5d748d75fbba8475e06f260b3e4008b58c91409b5e4bfcfb87d14e4d7a263e34","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"CREATE ROLE \"leaver\" LOGIN","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (4, '{"specversion":"1.0","id":"bc9965f7-7cf8-4083-acbb-6cc01b91ea1e","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.quiet","time":"2026-12-29T16:33:07.11893132Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":4,"chainprev":"5d748d75fbba8475e06f260b3e4008b58c91409b5e4bfcfb87d14e4d7a263e34","chainhash":"c66b360e2b51622694aa0b6910ff9e5147cf55951ad2b220ce113ab066cd9e0e","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"CREATE ROLE \"quiet\" LOGIN","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (5, '{"specversion":"1.0","id":"503fa3c2-2e78-42db-adbf-bfa445590a33","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"group.readers","time":"2026-12-29T16:33:07.118932332Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":5,"chainprev":"c66b360e2b51622694aa0b6910ff9e5147cf55951ad2b220ce113ab066cd9e0e","chainhash":"789192b829fb6c1f3a9b0057cea694e5f27a2afa5d199b59621255d725b51e38","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"CREATE ROLE \"readers\""}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (6, '{"specversion":"1.0","id":"bf3f10bc-155b-4d93-b412-adda08a3db05","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.app","time":"2026-12-29T16:33:07.128885517Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":6,"chainprev":"789192b829fb6c1f3a9b0057cea694e5f27a2afa5d199b59621255d725b51e38","chainhash":"c1841a7a5bbb3000b174e6a41bafd5a9667a791f2872dd00c0ea30ed344acc34","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"ALTER ROLE \"app\" PASSWORD ''********''"}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (7, '{"specversion":"1.0","id":"bda61794-1597-46bd-9812-80bb2adbf415","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.leaver","time":"2026-12-29T16:33:07.128887751Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":7,"chainprev":"c1841a7a5bbb3000b174e6a41bafd5a9667a791f2872dd00c0ea30ed344acc34","chainhash":"e8b74b80900b301cfa4bb926ba1f3d2f9acfe1778d5da43999954674302ae891","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"ALTER ROLE \"leaver\" PASSWORD ''********''"}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (8, '{"specversion":"1.0","id":"0ee56b43-cbfd-4c72-983c-49d77ad743d5","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.quiet","time":"2026-12-29T16:33:07.128888733Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":8,"chainprev":"e8b74b80900b301cfa4bb926ba1f3d2f9acfe1778d5da43999954674302ae891","chainhash":"1303f4df57609280657aa88bb2fd53ed54ac8b6d662eae815f155050f1f5c811","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"ALTER ROLE \"quiet\" PASSWORD ''********''"}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (9, '{"specversion":"1.0","id":"bc41aed3-000c-4220-b24f-1fd0106b9531","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"group.dbas","time":"2026-12-29T16:33:07.153906429Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":9,"chainprev":"1303f4df57609280657aa88bb2fd53ed54ac8b6d662eae815f155050f1f5c811","chainhash":"ffa8573e83109a1c520b2d88ecca20b35dba68ea3e2d032e27be0703efb2d89e","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"GRANT \"dbas\" TO \"outside\"","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (10, '{"specversion":"1.0","id":"58bc82ba-ee7a-40f2-95b6-476e31bc40b5","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"group.readers","time":"2026-12-29T16:33:07.153908643Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":10,"chainprev":"ffa8573e83109a1c520b2d88ecca20b35dba68ea3e2d032e27be0703efb2d89e","chainhash":"0c57f97efe5cca596886df3835233c7c5b2634841ba467b44558d705454e3fe0","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"GRANT \"readers\" TO \"outside\"","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (11, '{"specversion":"1.0","id":"29033954-63a8-4814-82da-2c64a6153372","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"database.shop","time":"2026-12-29T16:33:07.159874417Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":11,"chainprev":"0c57f97efe5cca596886df3835233c7c5b2634841ba467b44558d705454e3fe0","chainhash":"afb9b6b801e94d27cdb4dbeb83e83684b56263652caddc96886ffce225a704b2","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"CREATE DATABASE \"shop\" OWNER \"postgres\" TEMPLATE \"template0\""}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (12, '{"specversion":"1.0","id":"164e56df-ac6e-413b-86d0-56be1195ba37","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"schema.shop.sales","time":"2026-12-29T16:33:07.224240731Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":12,"chainprev":"afb9b6b801e94d27cdb4dbeb83e83684b56263652caddc96886ffce225a704b2","chainhash":"1a6be21f188212aec5b9d3cb646a885a91a36666603f41386cf9b06a8732e580","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"shop","sql":"CREATE SCHEMA \"sales\" AUTHORIZATION \"postgres\""}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (13, '{"specversion":"1.0","id":"ebfa7382-4d83-4406-a45e-e62dc8013fbc","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"grant.everyone","time":"2026-12-29T16:33:07.233957448Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":13,"chainprev":"1a6be21f188212aec5b9d3cb646a885a91a36666603f41386cf9b06a8732e580","chainhash":"a547c572579fb485e74ed422d7abc4296474fe522db2f63f0d217eb55a51f938","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"REVOKE TEMPORARY ON DATABASE \"shop\" FROM PUBLIC","hazards":["loses_access"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (14, '{"specversion":"1.0","id":"51b1684e-597f-4b3d-aaab-509601d7a51d","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"grant.everyone","time":"2026-12-29T16:33:07.242339924Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":14,"chainprev":"a547c572579fb485e74ed422d7abc4296474fe522db2f63f0d217eb55a51f938","chainhash":"7c94796a9654463d5019aabb8394b7f2dd0fbe0501000034f6be17bfefac922c","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"shop","sql":"ALTER DEFAULT PRIVILEGES FOR ROLE \"postgres\" IN SCHEMA \"sales\" GRANT SELECT ON SEQUENCES TO PUBLIC","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (15, '{"specversion":"1.0","id":"6cb845b9-39fa-43ff-88b7-f6e80a58fcd7","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"grant.everyone","time":"2026-12-29T16:33:07.242342589Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":15,"chainprev":"7c94796a9654463d5019aabb8394b7f2dd0fbe0501000034f6be17bfefac922c","chainhash":"9a8a2f75d5d16342fe8c4a955c85399d881194c94085c1a21326f906b5854745","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"shop","sql":"ALTER DEFAULT PRIVILEGES FOR ROLE \"postgres\" IN SCHEMA \"sales\" GRANT SELECT ON TABLES TO PUBLIC","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (16, '{"specversion":"1.0","id":"939c5652-212b-4486-8631-a479d3d2d94c","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"grant.everyone","time":"2026-12-29T16:33:07.242344413Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":16,"chainprev":"9a8a2f75d5d16342fe8c4a955c85399d881194c94085c1a21326f906b5854745","chainhash":"9ac655bae53d29519b895c2bfa56054b0e0fa835f935b89c6732a56896830bf0","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"shop","sql":"GRANT USAGE ON SCHEMA \"sales\" TO PUBLIC","hazards":["gains_privilege"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (17, '{"specversion":"1.0","id":"9bc0c816-1527-4ba5-83a2-b4f537726356","source":"/pgpillar/clusters/main","type":"pgpillar.release.applied.v1","time":"2026-12-29T16:33:07.264291646Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":17,"chainprev":"9ac655bae53d29519b895c2bfa56054b0e0fa835f935b89c6732a56896830bf0","chainhash":"ef25c03c4e048f7edcb22e03104d37ff8b45a92bcabb12004efcec41737adfaa","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","message":"applied 16, unconfirmed 0, pending 0, problems 0"}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (18, '{"specversion":"1.0","id":"412d8e9b-3592-4aaf-b3c6-0a63158da13c","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.byhand","time":"2026-12-29T16:33:07.350513518Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":18,"chainprev":"ef25c03c4e048f7edcb22e03104d37ff8b45a92bcabb12004efcec41737adfaa","chainhash":"8be60b2a96f3f5e39cddf86e507afcca14df146d80845fd0eb5f63ee3df8d5ec","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"ALTER ROLE \"byhand\" NOLOGIN","hazards":["loses_access"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (19, '{"specversion":"1.0","id":"dde088c9-a476-4ae7-bf34-d4eb59cf54bd","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.leaver","time":"2026-12-29T16:33:07.350516523Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":19,"chainprev":"8be60b2a96f3f5e39cddf86e507afcca14df146d80845fd0eb5f63ee3df8d5ec","chainhash":"1b345753a2222060234f028491bc7218591b8b2f077fa613223ab0ef579593ff","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"ALTER ROLE \"leaver\" NOLOGIN","hazards":["loses_access"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (20, '{"specversion":"1.0","id":"7af9333c-347b-40b1-aefe-97bc31fec97b","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.byhand","time":"2026-12-29T16:33:07.354994853Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":20,"chainprev":"1b345753a2222060234f028491bc7218591b8b2f077fa613223ab0ef579593ff","chainhash":"a0c6797c45d3ee2956c5f7b299c539db125f47aa25c89b5ba0f49e6323105823","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = ''byhand''","hazards":["loses_access"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (21, '{"specversion":"1.0","id":"ee7df378-7ae2-4800-a81a-e7e20bdd2e6d","source":"/pgpillar/clusters/main","type":"pgpillar.statement.v1","subject":"user.leaver","time":"2026-12-29T16:33:07.357993494Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":21,"chainprev":"a0c6797c45d3ee2956c5f7b299c539db125f47aa25c89b5ba0f49e6323105823","chainhash":"a3a559fab6ab27ac0d17e4f6a2c6c43c238cb2bd2e2960dcf171b18efd8f2cbf","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","database":"postgres","sql":"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = ''leaver''","hazards":["loses_access"]}}');
INSERT INTO pgpillar.outbox OVERRIDING SYSTEM VALUE VALUES (22, '{"specversion":"1.0","id":"34245568-3ae0-4912-9e40-1b3c6948a19e","source":"/pgpillar/clusters/main","type":"pgpillar.release.applied.v1","time":"2026-12-29T16:33:07.376359888Z","datacontenttype":"application/json","chain":"ledger-7AKROGSBHCZ7ECU5","chainseq":22,"chainprev":"a3a559fab6ab27ac0d17e4f6a2c6c43c238cb2bd2e2960dcf171b18efd8f2cbf","chainhash":"d574dcec04c1bed1c4a7bdfdb37849a523313a824177d5f427562a8299ac8eda","data":{"actor":"root@vm","trigger":"direct","outcome":"succeeded","cluster":"main","message":"applied 4, unconfirmed 0, pending 0, problems 0"}}');
INSERT INTO pgpillar.password_time VALUES (16462, 'app', '2026-12-29 16:33:07.152595+00');
INSERT INTO pgpillar.password_time VALUES (16464, 'leaver', '2026-12-29 16:33:07.152595+00');
INSERT INTO pgpillar.password_time VALUES (16465, 'quiet', '2026-12-29 16:33:07.152595+00');
INSERT INTO pgpillar.state VALUES (true, 2, 'main', 0, 0, '');
SELECT pg_catalog.setval('pgpillar.intent_id_seq', 10, true);
SELECT pg_catalog.setval('pgpillar.outbox_id_seq', 22, true);
ALTER TABLE ONLY pgpillar.chain
    ADD CONSTRAINT chain_pkey PRIMARY KEY (single);
ALTER TABLE ONLY pgpillar.intent
    ADD CONSTRAINT intent_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pgpillar.managed
    ADD CONSTRAINT managed_pkey PRIMARY KEY (type, database, name);
ALTER TABLE ONLY pgpillar.orders
    ADD CONSTRAINT orders_pkey PRIMARY KEY (single);
ALTER TABLE ONLY pgpillar.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY pgpillar.password
    ADD CONSTRAINT password_pkey PRIMARY KEY (role);
ALTER TABLE ONLY pgpillar.password_time
    ADD CONSTRAINT password_time_pkey PRIMARY KEY (role_oid);
ALTER TABLE ONLY pgpillar.state
    ADD CONSTRAINT state_pkey PRIMARY KEY (single);
ALTER TABLE pgpillar.chain ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.intent ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.managed ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.orders ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.outbox ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.password ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.password_time ENABLE ROW LEVEL SECURITY;
ALTER TABLE pgpillar.state ENABLE ROW LEVEL SECURITY;
CREATE DATABASE shop WITH TEMPLATE = template0 ENCODING = 'UTF8';
ALTER DATABASE shop OWNER TO postgres;
\connect shop
CREATE SCHEMA sales;
ALTER SCHEMA sales OWNER TO postgres;
REVOKE CONNECT,TEMPORARY ON DATABASE shop FROM PUBLIC;
GRANT CONNECT ON DATABASE shop TO PUBLIC;
GRANT USAGE ON SCHEMA sales TO PUBLIC;
ALTER DEFAULT PRIVILEGES FOR ROLE postgres IN SCHEMA sales GRANT SELECT ON SEQUENCES  TO PUBLIC;
ALTER DEFAULT PRIVILEGES FOR ROLE postgres IN SCHEMA sales GRANT SELECT ON TABLES  TO PUBLIC;
\connect postgres
-- A dump does not keep the OIDs of roles.
UPDATE pgpillar.managed SET role_oid = name::regrole WHERE role_oid <> 0;
UPDATE pgpillar.password_time SET role_oid = role::regrole;
