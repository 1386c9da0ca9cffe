--
-- PostgreSQL database dump
--



SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;

SET default_tablespace = '';

SET default_table_access_method = heap;

--
-- Name: about; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.about (
    name text NOT NULL,
    value text NOT NULL
);


--
-- Name: accounts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.accounts (
    id text NOT NULL,
    name text NOT NULL,
    folded text NOT NULL,
    role text NOT NULL,
    password_hash text NOT NULL,
    created_at timestamp without time zone NOT NULL
);


--
-- Name: episode_values; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.episode_values (
    episode bigint NOT NULL,
    name text NOT NULL,
    number double precision,
    text text
);


--
-- Name: episodes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.episodes (
    number bigint NOT NULL,
    id text NOT NULL,
    run_id text NOT NULL,
    origin text NOT NULL,
    uploader text,
    key text,
    is_window boolean DEFAULT false NOT NULL,
    job_id text,
    recipe_id text,
    created_at timestamp without time zone NOT NULL,
    env text,
    seed text,
    seed_order text,
    checkpoint bigint,
    return double precision,
    length bigint,
    outcome text NOT NULL,
    reason text,
    rule text,
    ended text,
    metrics json NOT NULL,
    params json NOT NULL,
    agents json NOT NULL,
    warnings json NOT NULL,
    error text,
    video_state text NOT NULL,
    video_cause text,
    views json NOT NULL,
    media_bytes bigint DEFAULT '0'::bigint NOT NULL,
    filmed_date timestamp without time zone GENERATED ALWAYS AS (
CASE
    WHEN (video_state = 'ready'::text) THEN created_at
    ELSE NULL::timestamp without time zone
END) STORED,
    starred boolean DEFAULT false NOT NULL,
    pinned boolean DEFAULT false NOT NULL,
    reviewed_by text,
    corrections json
);


--
-- Name: episodes_number_seq; Type: SEQUENCE; Schema: public; Owner: -
--

CREATE SEQUENCE public.episodes_number_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;


--
-- Name: episodes_number_seq; Type: SEQUENCE OWNED BY; Schema: public; Owner: -
--

ALTER SEQUENCE public.episodes_number_seq OWNED BY public.episodes.number;


--
-- Name: former_names; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.former_names (
    name text NOT NULL,
    run_id text NOT NULL
);


--
-- Name: invitations; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.invitations (
    id text NOT NULL,
    digest text NOT NULL,
    created_at timestamp without time zone NOT NULL,
    expires_at timestamp without time zone,
    invited_by text,
    role text NOT NULL
);


--
-- Name: jobs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.jobs (
    id text NOT NULL,
    key text,
    kind text NOT NULL,
    run_id text,
    spec json NOT NULL,
    python text NOT NULL,
    folder text NOT NULL,
    state text NOT NULL,
    retry_of json NOT NULL,
    total integer NOT NULL,
    activity text,
    notes json NOT NULL,
    error text,
    worker_id text,
    created_at timestamp without time zone NOT NULL,
    started_at timestamp without time zone,
    finished_at timestamp without time zone
);


--
-- Name: notes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.notes (
    id text NOT NULL,
    episode bigint NOT NULL,
    first_step bigint,
    last_step bigint,
    text text NOT NULL,
    folded text NOT NULL,
    author text NOT NULL,
    version integer NOT NULL,
    created_at timestamp without time zone NOT NULL,
    edited_by text,
    edited_at timestamp without time zone,
    resolved_by text
);


--
-- Name: password_attempts; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.password_attempts (
    id text NOT NULL,
    counter text NOT NULL,
    created_at timestamp without time zone NOT NULL
);


--
-- Name: recipes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.recipes (
    id text NOT NULL,
    recipe json NOT NULL
);


--
-- Name: report_versions; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.report_versions (
    report text NOT NULL,
    version integer NOT NULL,
    title text NOT NULL,
    text text NOT NULL,
    citations json NOT NULL,
    edited_by text NOT NULL,
    edited_at timestamp without time zone NOT NULL
);


--
-- Name: reports; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.reports (
    id text NOT NULL,
    version integer NOT NULL,
    author text NOT NULL,
    created_at timestamp without time zone NOT NULL
);


--
-- Name: rollreel_schema; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.rollreel_schema (
    version_num character varying(32) NOT NULL
);


--
-- Name: run_configs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.run_configs (
    run_id text NOT NULL,
    digest text NOT NULL,
    config json NOT NULL,
    provenance json NOT NULL,
    created_at timestamp without time zone NOT NULL
);


--
-- Name: runs; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.runs (
    id text NOT NULL,
    name text NOT NULL,
    archived boolean DEFAULT false NOT NULL,
    created_at timestamp without time zone NOT NULL
);


--
-- Name: saved_views; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.saved_views (
    id text NOT NULL,
    name text NOT NULL,
    parameters text NOT NULL,
    author text NOT NULL,
    created_at timestamp without time zone NOT NULL
);


--
-- Name: shares; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.shares (
    id text NOT NULL,
    digest text NOT NULL,
    created_at timestamp without time zone NOT NULL,
    expires_at timestamp without time zone,
    title text NOT NULL,
    author text NOT NULL,
    episode_id text,
    first_step bigint,
    last_step bigint,
    report_id text,
    version integer
);


--
-- Name: sign_ins; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.sign_ins (
    id text NOT NULL,
    digest text NOT NULL,
    created_at timestamp without time zone NOT NULL,
    expires_at timestamp without time zone,
    account_id text NOT NULL,
    browser text NOT NULL
);


--
-- Name: signal_extremes; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.signal_extremes (
    episode bigint NOT NULL,
    name text NOT NULL,
    min double precision NOT NULL,
    min_step bigint NOT NULL,
    max double precision NOT NULL,
    max_step bigint NOT NULL,
    last double precision NOT NULL,
    last_step bigint NOT NULL
);


--
-- Name: signal_names; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.signal_names (
    run_id text NOT NULL,
    name text NOT NULL
);


--
-- Name: tags; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tags (
    episode bigint NOT NULL,
    tag text NOT NULL
);


--
-- Name: tallies; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tallies (
    key text NOT NULL,
    run_id text NOT NULL,
    env text,
    outcome text NOT NULL,
    reason text,
    episodes bigint NOT NULL,
    filmed bigint NOT NULL,
    media_bytes bigint NOT NULL,
    returns bigint NOT NULL,
    return_sum double precision NOT NULL,
    latest timestamp without time zone NOT NULL
);


--
-- Name: tokens; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.tokens (
    id text NOT NULL,
    digest text NOT NULL,
    created_at timestamp without time zone NOT NULL,
    expires_at timestamp without time zone,
    account_id text NOT NULL,
    name text NOT NULL,
    upload_only boolean NOT NULL,
    used_at timestamp without time zone
);


--
-- Name: traces; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.traces (
    episode bigint NOT NULL,
    data bytea NOT NULL
);


--
-- Name: value_names; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.value_names (
    run_id text NOT NULL,
    name text NOT NULL
);


--
-- Name: workers; Type: TABLE; Schema: public; Owner: -
--

CREATE TABLE public.workers (
    id text NOT NULL,
    host text NOT NULL,
    pid integer NOT NULL,
    slots integer NOT NULL,
    takes_jobs boolean NOT NULL,
    seen_at double precision NOT NULL
);


--
-- Name: episodes number; Type: DEFAULT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.episodes ALTER COLUMN number SET DEFAULT nextval('public.episodes_number_seq'::regclass);


--
-- Data for Name: about; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.about VALUES
	('address', 'http://127.0.0.1:33507'),
	('version', '0.1.0');


--
-- Data for Name: accounts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.accounts VALUES
	('a4bxpsshal5p', 'ada', 'ada', 'admin', '$argon2id$v=19$m=65536,t=3,p=4$P56x3wj+3EOUgZaMJpLYVQ$iLZN8X0ZH76oBI1OIyi4jNOaMLdBk2BQfNKu7W15SIA', '2026-12-29 17:22:01.398398'),
	('i542jlovc5ov', 'grace', 'grace', 'member', '$argon2id$v=19$m=65536,t=3,p=4$4eNpWdPvKh//qnlueBp+MA$myprSqyJIHsx1+H0zZwM/e99VER3NCb0yrVNexmt4ew', '2026-12-29 17:22:03.527276');


--
-- Data for Name: episode_values; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.episode_values VALUES
	(6, 'prob', 0.33333333333333337, NULL),
	(7, 'prob', 0.33333333333333337, NULL),
	(9, 'door', 4, NULL),
	(9, 'first_success_step', 3, NULL),
	(9, 'floor', NULL, 'ice'),
	(9, 'gap', 0, NULL),
	(9, 'is_success', 1, NULL),
	(9, 'success_at_end', 1, NULL),
	(9, 'success_ever', 1, NULL),
	(9, 'wind', 0.5, NULL),
	(10, 'door', 4, NULL),
	(10, 'floor', NULL, 'ice'),
	(10, 'gap', 2, NULL),
	(10, 'wind', 0.5, NULL),
	(11, 'door', 4, NULL),
	(11, 'floor', NULL, 'ice'),
	(11, 'gap', 2, NULL),
	(11, 'wind', 0.5, NULL),
	(13, 'env_index', 0, NULL),
	(13, 'gap', 6, NULL),
	(13, 'is_success', 0, NULL),
	(13, 'success_at_end', 0, NULL),
	(13, 'success_ever', 0, NULL),
	(14, 'env_index', 1, NULL),
	(14, 'first_success_step', 3, NULL),
	(14, 'gap', 0, NULL),
	(14, 'is_success', 1, NULL),
	(14, 'success_at_end', 1, NULL),
	(14, 'success_ever', 1, NULL),
	(15, 'distance', 0.4, NULL),
	(18, 'is_slippery', 0, NULL),
	(18, 'prob', 1, NULL),
	(19, 'is_slippery', 0, NULL),
	(19, 'prob', 1, NULL),
	(20, 'is_slippery', 0, NULL),
	(20, 'prob', 1, NULL),
	(21, 'is_slippery', 0, NULL),
	(21, 'prob', 1, NULL),
	(22, 'is_slippery', 0, NULL),
	(22, 'prob', 1, NULL),
	(23, 'first_success_step', 4, NULL),
	(23, 'gap', 0, NULL),
	(23, 'is_success', 1, NULL),
	(23, 'success_at_end', 1, NULL),
	(23, 'success_ever', 1, NULL),
	(24, 'first_success_step', 3, NULL),
	(24, 'gap', 0, NULL),
	(24, 'is_success', 1, NULL),
	(24, 'success_at_end', 1, NULL),
	(24, 'success_ever', 1, NULL),
	(25, 'first_success_step', 4, NULL),
	(25, 'gap', 0, NULL),
	(25, 'is_success', 1, NULL),
	(25, 'success_at_end', 1, NULL),
	(25, 'success_ever', 1, NULL),
	(26, 'gap', 6, NULL),
	(26, 'is_success', 0, NULL),
	(26, 'success_at_end', 0, NULL),
	(26, 'success_ever', 0, NULL),
	(27, 'gap', 6, NULL),
	(27, 'is_success', 0, NULL),
	(27, 'success_at_end', 0, NULL),
	(27, 'success_ever', 0, NULL),
	(28, 'gap', 6, NULL),
	(28, 'is_success', 0, NULL),
	(28, 'success_at_end', 0, NULL),
	(28, 'success_ever', 0, NULL),
	(29, 'gap', 2, NULL),
	(30, 'first_success_step', 4, NULL),
	(30, 'gap', 0, NULL),
	(30, 'is_success', 1, NULL),
	(30, 'success_at_end', 1, NULL),
	(30, 'success_ever', 1, NULL),
	(31, 'low', -0.02, NULL),
	(31, 'sutton_barto_reward', 1, NULL),
	(32, 'low', -0.02, NULL),
	(32, 'sutton_barto_reward', 1, NULL),
	(33, 'fuel', 0.4, NULL),
	(33, 'terrain', NULL, 'ice'),
	(34, 'fuel', 1e-300, NULL),
	(34, 'terrain', NULL, 'mud'),
	(35, 'first_step', 0, NULL),
	(35, 'last_step', 3, NULL);


--
-- Data for Name: episodes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.episodes VALUES
	(1, 'bkh2bysjpojv', 'yc6h5i2kqqsc', 'loop', NULL, NULL, false, NULL, 'jdtefjraefs6', '2026-12-29 17:21:28.303646', 'CartPole-v1', '7', '017', NULL, 10, 10, 'failure', 'fell', 'CartPole: up until the time limit', 'terminated', '{}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(2, 'fnyuva4mlhtu', 'yc6h5i2kqqsc', 'loop', NULL, NULL, false, NULL, 'jdtefjraefs6', '2026-12-29 17:21:28.304852', 'CartPole-v1', '1267650600228229401496703205376', '311267650600228229401496703205376', NULL, 12, 12, 'failure', 'fell', 'CartPole: up until the time limit', 'terminated', '{}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(3, 'qkvkkfufncvl', '75ur63v75xna', 'loop', NULL, NULL, false, NULL, 'jdtefjraefs6', '2026-12-29 17:21:29.163556', 'CartPole-v1', NULL, NULL, NULL, 10, 10, 'failure', 'fell', 'CartPole: up until the time limit', 'terminated', '{}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(4, 'znzvbyio2qsm', '75ur63v75xna', 'loop', NULL, NULL, false, NULL, 'jdtefjraefs6', '2026-12-29 17:21:29.164434', 'CartPole-v1', NULL, NULL, NULL, 8, 8, 'failure', 'fell', 'CartPole: up until the time limit', 'terminated', '{}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(5, 'mmuyuyso56ou', 'sput5bmc7n6s', 'loop', NULL, NULL, false, NULL, 'jdtefjraefs6', '2026-12-29 17:21:29.423694', 'CartPole-v1', '3', '013', NULL, 21, 7, 'failure', 'fell', 'CartPole: up until the time limit', 'terminated', '{}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(6, 'nxywjz2jzzbu', 'dvwxthnld3d5', 'loop', NULL, NULL, false, NULL, 'pzcqx7kjc55j', '2026-12-29 17:21:29.693878', 'FrozenLake-v1', '1', '011', NULL, 0, 2, 'failure', 'fell in a hole', 'FrozenLake: ends with the goal''s reward', 'terminated', '{"prob": 0.33333333333333337}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(7, '4oonorhxalr7', 'dvwxthnld3d5', 'loop', NULL, NULL, false, NULL, 'pzcqx7kjc55j', '2026-12-29 17:21:29.699056', 'FrozenLake-v1', NULL, NULL, NULL, 0, 9, 'failure', 'fell in a hole', 'FrozenLake: ends with the goal''s reward', 'terminated', '{"prob": 0.33333333333333337}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(8, 'ooe3o5p5e3vs', 'gqxq75gted7j', 'loop', NULL, NULL, false, NULL, 'jdtefjraefs6', '2026-12-29 17:21:29.945993', 'CartPole-v1', '4', '014', NULL, 8, 8, 'failure', 'fell', 'CartPole: up until the time limit', 'terminated', '{}', '{}', '{}', '[]', NULL, 'rendering', NULL, '[]', 0, DEFAULT, false, true, NULL, NULL),
	(9, 'u5fv4yhfrbga', 'nqltscxkpqb4', 'loop', NULL, NULL, false, NULL, 'khgxaxejkavn', '2026-12-29 17:21:30.268058', 'Corridor-v0', '0', '010', 1000, 0.8, 3, 'success', 'succeeded', 'info[''is_success''] at the last step', 'terminated', '{"gap": 0.0, "is_success": 1.0, "success_ever": 1.0, "success_at_end": 1.0, "first_success_step": 3.0}', '{"door": 4, "floor": "ice", "wind": 0.5}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 4, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 3}, "video": "u5/u5fv4yhfrbga-06104f9b5a304832.mp4", "poster": "u5/u5fv4yhfrbga-4d0a598b67d18d6e.jpg"}]', 5419, DEFAULT, true, true, 'ada', NULL),
	(10, 'bxmyvqqx3sqy', 'nqltscxkpqb4', 'loop', NULL, NULL, false, NULL, 'khgxaxejkavn', '2026-12-29 17:21:30.296911', 'Corridor-v0', '1', '011', 1000, -2.0000000000000004, 20, 'failure', 'dithers', NULL, 'truncated', '{"gap": 2.0}', '{"door": 4, "floor": "ice", "wind": 0.5}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 21, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 20}, "video": "bx/bxmyvqqx3sqy-dc8db2772fb0e4e7.mp4", "poster": "bx/bxmyvqqx3sqy-10a20c44cf8c89ee.jpg"}]', 6212, DEFAULT, false, true, NULL, '[{"was_outcome": "unknown", "was_reason": "time limit", "outcome": "success", "reason": "close enough", "author": "ada", "at": "2026-12-29T17:22:12Z"}, {"was_outcome": "success", "was_reason": "close enough", "outcome": "failure", "reason": "dithers", "author": "ada", "at": "2026-12-29T17:22:12Z"}]'),
	(11, 'jwhlfqbkrfgu', 'nqltscxkpqb4', 'loop', NULL, NULL, false, NULL, 'khgxaxejkavn', '2026-12-29 17:21:30.327206', 'Corridor-v0', '2', '012', 1000, -0.1, 1, 'unknown', 'interrupted', NULL, 'interrupted', '{"gap": 2.0}', '{"door": 4, "floor": "ice", "wind": 0.5}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 2, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 1}, "video": "jw/jwhlfqbkrfgu-d1e3bcc4dd45b801.mp4", "poster": "jw/jwhlfqbkrfgu-10a20c44cf8c89ee.jpg"}]', 5236, DEFAULT, false, false, NULL, NULL),
	(12, 'mjccmyb3cwtw', 'bw75ighbdrid', 'loop', NULL, NULL, false, NULL, NULL, '2026-12-29 17:21:31.975362', 'rps_v2', '5', '015', NULL, 0, 3, 'unknown', 'player_1_win', 'the highest return wins', 'truncated', '{}', '{}', '{"player_0": -2.0, "player_1": 2.0}', '[]', NULL, 'none', 'It cannot be replayed: it has several agents.', '[]', 0, DEFAULT, false, false, NULL, NULL),
	(13, 'loon5vswoqvs', 'dwscjqnoqb5g', 'loop', NULL, NULL, false, NULL, NULL, '2026-12-29 17:21:32.253603', 'Corridor-v0', '0', '010', NULL, -0.2, 2, 'failure', 'fell short', 'info[''is_success''] at the last step', 'terminated', '{"gap": 6.0, "is_success": 0.0, "env_index": 0.0, "success_ever": 0.0, "success_at_end": 0.0}', '{}', '{}', '[]', NULL, 'none', 'It cannot be replayed: it ran in a batched environment.', '[]', 0, DEFAULT, false, false, NULL, NULL),
	(14, '3i5vgrvreh2n', 'dwscjqnoqb5g', 'loop', NULL, NULL, false, NULL, NULL, '2026-12-29 17:21:32.254214', 'Corridor-v0', '1', '011', NULL, 0.8, 3, 'success', 'succeeded', 'info[''is_success''] at the last step', 'terminated', '{"gap": 0.0, "is_success": 1.0, "env_index": 1.0, "success_ever": 1.0, "success_at_end": 1.0, "first_success_step": 3.0}', '{}', '{}', '[]', NULL, 'none', 'It cannot be replayed: it ran in a batched environment.', '[]', 0, DEFAULT, false, false, NULL, NULL),
	(15, 'p7zrqyeitwlo', 'xlxhzg4lkxrp', 'loop', NULL, NULL, false, NULL, NULL, '2026-12-29 17:21:33.907969', 'Arm', '3', '013', NULL, 2, 3, 'failure', 'dropped', 'given to finish()', 'terminated', '{"distance": 0.4}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "front", "fps": 5.0, "frames": 4, "width": 12, "height": 8, "stride": 1, "first_step": 0, "last_step": 3}, "video": "p7/p7zrqyeitwlo-179d06cf91c019a9.mp4", "poster": "p7/p7zrqyeitwlo-2b6ae05ba5150bd8.jpg"}, {"view": {"name": "wrist", "fps": 5.0, "frames": 4, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 3}, "video": "p7/p7zrqyeitwlo-cb700113328c120a.mp4", "poster": "p7/p7zrqyeitwlo-e61cea5c795c589f.jpg"}]', 9691, DEFAULT, false, false, NULL, NULL),
	(16, 'xdl6t2gvdebz', 'uzuangoq3mad', 'loop', NULL, NULL, false, NULL, NULL, '2026-12-29 17:21:34.01794', NULL, NULL, NULL, NULL, NULL, 1, 'unknown', NULL, NULL, 'terminated', '{}', '{}', '{}', '[]', NULL, 'failed', 'A frame of shape (3, 64, 3) is ambiguous: its channels could be first or last. Return a PIL image, or enlarge the picture to more than 4 pixels a side.', '[]', 0, DEFAULT, false, false, NULL, NULL),
	(17, '5woqbmfoa3ye', 'uzuangoq3mad', 'loop', NULL, NULL, false, NULL, NULL, '2026-12-29 17:21:34.023289', NULL, NULL, NULL, NULL, NULL, 1, 'unknown', NULL, NULL, 'terminated', '{}', '{}', '{}', '["1 frame had another size (frame 1 was 12x8). Each is letterboxed."]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 30.0, "frames": 2, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 1}, "video": "5w/5woqbmfoa3ye-31b28f256b104e94.mp4", "poster": "5w/5woqbmfoa3ye-3260234b7703b56c.jpg"}]', 5141, DEFAULT, false, false, NULL, NULL),
	(18, 'hy5ttasr43bq', 'lfbqrcoggvbj', 'loop', NULL, NULL, false, NULL, '7ncoqnuz6rgb', '2026-12-29 17:21:34.301342', 'FrozenLake-v1', '0', '010', NULL, 0, 1, 'failure', 'fell in a hole', 'FrozenLake: ends with the goal''s reward', 'terminated', '{"prob": 1.0}', '{"map_name": null, "is_slippery": false}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(19, 'sng5yye3lrwh', 'lfbqrcoggvbj', 'loop', NULL, NULL, false, NULL, '7ncoqnuz6rgb', '2026-12-29 17:21:34.30183', 'FrozenLake-v1', '1', '011', NULL, 0, 3, 'failure', 'fell in a hole', 'FrozenLake: ends with the goal''s reward', 'terminated', '{"prob": 1.0}', '{"map_name": null, "is_slippery": false}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(20, '3avnt3hhej6y', 'lfbqrcoggvbj', 'loop', NULL, NULL, false, NULL, '7ncoqnuz6rgb', '2026-12-29 17:21:34.302125', 'FrozenLake-v1', '2', '012', NULL, 0, 3, 'unknown', 'interrupted', NULL, 'interrupted', '{"prob": 1.0}', '{"map_name": null, "is_slippery": false}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(21, 'yxjxkrltoxqm', 'lfbqrcoggvbj', 'loop', NULL, NULL, false, NULL, '7ncoqnuz6rgb', '2026-12-29 17:21:34.304113', 'FrozenLake-v1', '3', '013', NULL, 0, 100, 'failure', 'timeout', 'FrozenLake: ends with the goal''s reward', 'truncated', '{"prob": 1.0}', '{"map_name": null, "is_slippery": false}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(22, 'ixylytxdicza', 'lfbqrcoggvbj', 'loop', NULL, NULL, false, NULL, '7ncoqnuz6rgb', '2026-12-29 17:21:34.304423', 'FrozenLake-v1', NULL, NULL, NULL, 0, 2, 'failure', 'fell in a hole', 'FrozenLake: ends with the goal''s reward', 'terminated', '{"prob": 1.0}', '{"map_name": null, "is_slippery": false}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(23, 'gwuqevz4myvy', 'bmwllphjxntd', 'job', NULL, NULL, false, '7bkvzhbisaf3', 'rgjzbuzfsbtm', '2026-12-29 17:21:36.260067', 'Corridor-v0', '0', '010', 100, 0.7, 4, 'success', 'succeeded', 'info[''is_success''] at the last step', 'terminated', '{"gap": 0.0, "is_success": 1.0, "success_ever": 1.0, "success_at_end": 1.0, "first_success_step": 4.0}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 5, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 4}, "video": "gw/gwuqevz4myvy-f7ee86c6cbf750e8.mp4", "poster": "gw/gwuqevz4myvy-51683562c9f66ce9.jpg"}]', 5515, DEFAULT, false, true, NULL, NULL),
	(24, 'zevuvzi2swe4', 'bmwllphjxntd', 'job', NULL, NULL, false, '7bkvzhbisaf3', 'rgjzbuzfsbtm', '2026-12-29 17:21:36.291111', 'Corridor-v0', '1', '011', 100, 0.8, 3, 'success', 'succeeded', 'info[''is_success''] at the last step', 'terminated', '{"gap": 0.0, "is_success": 1.0, "success_ever": 1.0, "success_at_end": 1.0, "first_success_step": 3.0}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 4, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 3}, "video": "ze/zevuvzi2swe4-5899baeec5178971.mp4", "poster": "ze/zevuvzi2swe4-51683562c9f66ce9.jpg"}]', 5438, DEFAULT, false, true, NULL, NULL),
	(25, '2swxf6pk7ktq', 'bmwllphjxntd', 'job', NULL, NULL, false, '7bkvzhbisaf3', 'rgjzbuzfsbtm', '2026-12-29 17:21:36.333995', 'Corridor-v0', '2', '012', 100, 0.7, 4, 'success', 'succeeded', 'info[''is_success''] at the last step', 'terminated', '{"gap": 0.0, "is_success": 1.0, "success_ever": 1.0, "success_at_end": 1.0, "first_success_step": 4.0}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 5, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 4}, "video": "2s/2swxf6pk7ktq-f7ee86c6cbf750e8.mp4", "poster": "2s/2swxf6pk7ktq-51683562c9f66ce9.jpg"}]', 5515, DEFAULT, false, false, NULL, NULL),
	(26, 'x3broj4lvmnk', 'bmwllphjxntd', 'job', NULL, NULL, false, 'dlvespypomyz', 'rgjzbuzfsbtm', '2026-12-29 17:21:38.51726', 'Corridor-v0', '0', '010', 200, -0.2, 2, 'failure', 'fell short', 'info[''is_success''] at the last step', 'terminated', '{"gap": 6.0, "is_success": 0.0, "success_ever": 0.0, "success_at_end": 0.0}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 3, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 2}, "video": "x3/x3broj4lvmnk-09132eab32998016.mp4", "poster": "x3/x3broj4lvmnk-3383051631c73768.jpg"}]', 5347, DEFAULT, false, true, NULL, NULL),
	(27, 'dcpkpd4wgl7s', 'bmwllphjxntd', 'job', NULL, NULL, false, 'dlvespypomyz', 'rgjzbuzfsbtm', '2026-12-29 17:21:38.562683', 'Corridor-v0', '1', '011', 200, -0.30000000000000004, 3, 'failure', 'fell short', 'info[''is_success''] at the last step', 'terminated', '{"gap": 6.0, "is_success": 0.0, "success_ever": 0.0, "success_at_end": 0.0}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 4, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 3}, "video": "dc/dcpkpd4wgl7s-eb5e0571b9a71673.mp4", "poster": "dc/dcpkpd4wgl7s-3383051631c73768.jpg"}]', 5396, DEFAULT, false, true, NULL, NULL),
	(28, 'pcb6enqxdpff', 'bmwllphjxntd', 'job', NULL, NULL, false, 'dlvespypomyz', 'rgjzbuzfsbtm', '2026-12-29 17:21:38.60696', 'Corridor-v0', '2', '012', 200, -0.2, 2, 'failure', 'fell short', 'info[''is_success''] at the last step', 'terminated', '{"gap": 6.0, "is_success": 0.0, "success_ever": 0.0, "success_at_end": 0.0}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 3, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 2}, "video": "pc/pcb6enqxdpff-09132eab32998016.mp4", "poster": "pc/pcb6enqxdpff-3383051631c73768.jpg"}]', 5347, DEFAULT, false, true, NULL, NULL),
	(29, 'r2ffcv5z5fch', 'o62ewo54qxmw', 'job', NULL, NULL, false, 'me2oxauqmfzx', 'rgjzbuzfsbtm', '2026-12-29 17:21:40.628404', 'Corridor-v0', '0', '010', NULL, -0.2, 2, 'unknown', 'error', NULL, 'error', '{"gap": 2.0}', '{}', '{}', '[]', 'Traceback (most recent call last):
  File "/srv/rollreel-example/project/corridor.py", line 48, in broken
    raise ValueError("the policy has no answer here")
ValueError: the policy has no answer here', 'ready', NULL, '[{"view": {"name": "main", "fps": 10.0, "frames": 3, "width": 8, "height": 8, "stride": 1, "first_step": 0, "last_step": 2}, "video": "r2/r2ffcv5z5fch-40f4a66e0a034090.mp4", "poster": "r2/r2ffcv5z5fch-573720200eedab0d.jpg"}]', 5352, DEFAULT, false, false, NULL, NULL),
	(30, 'fcypigykbc5r', 'deyryujcvqix', 'job', NULL, NULL, false, '3mvjfqphkuc2', 'rgjzbuzfsbtm', '2026-12-29 17:21:42.771861', 'Corridor-v0', '0', '010', NULL, 0.7, 4, 'success', 'succeeded', 'info[''is_success''] at the last step', 'terminated', '{"gap": 0.0, "is_success": 1.0, "success_ever": 1.0, "success_at_end": 1.0, "first_success_step": 4.0}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(31, 'rfhot4zemuxm', 'letugwxwdj3f', 'job', NULL, NULL, false, '64ijfh32gsdf', '5dumzkmwwfem', '2026-12-29 17:21:46.865656', 'CartPole-v1', '0', '010', NULL, 0, 6, 'success', 'succeeded', 'length>=5', 'truncated', '{}', '{"sutton_barto_reward": true, "low": -0.02}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(32, 'tbeij7zmmukh', 'letugwxwdj3f', 'job', NULL, NULL, false, '64ijfh32gsdf', '5dumzkmwwfem', '2026-12-29 17:21:46.882377', 'CartPole-v1', '1', '011', NULL, 0, 6, 'success', 'succeeded', 'length>=5', 'truncated', '{}', '{"sutton_barto_reward": true, "low": -0.02}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL),
	(33, 'bnwtcftmohjm', '4oecrrr6kuno', 'import', NULL, 'ac93898b5194b57d0fff58ab8a9bb4ed', false, NULL, NULL, '2026-12-29 17:21:55.061022', NULL, '0', '010', NULL, 212.5, 3, 'success', NULL, 'the manifest''s success', NULL, '{"fuel": 0.4}', '{"terrain": "ice"}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 5.0, "frames": 4, "width": 336, "height": 224, "stride": 1, "first_step": 0, "last_step": 3}, "video": "bn/bnwtcftmohjm-4468016a5da2dce9.mp4", "poster": "bn/bnwtcftmohjm-2b6ae05ba5150bd8.jpg"}]', 4557, DEFAULT, false, false, NULL, NULL),
	(34, 'zggf45cr64gl', '4oecrrr6kuno', 'import', NULL, '5705055bb97a6e6f23d5a4aebc970ce8', false, NULL, NULL, '2026-12-29 17:21:55.061329', NULL, '1', '011', NULL, NULL, 95, 'unknown', NULL, NULL, NULL, '{"fuel": 1e-300}', '{"terrain": "mud"}', '{}', '[]', NULL, 'none', 'Its source has no video of it.', '[]', 0, DEFAULT, false, false, NULL, NULL),
	(35, 'pz4ozpnrl5bg', 'rq5ctkji7jcr', 'import', NULL, '0ff4b5555eea627de9741de0ec0c5bdb', true, NULL, NULL, '2026-12-29 17:21:55.061222', NULL, NULL, NULL, NULL, NULL, NULL, 'unknown', NULL, NULL, NULL, '{"first_step": 0.0, "last_step": 3.0}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 5.0, "frames": 4, "width": 336, "height": 224, "stride": 1, "first_step": 0, "last_step": 3}, "video": "pz/pz4ozpnrl5bg-4468016a5da2dce9.mp4", "poster": "pz/pz4ozpnrl5bg-2b6ae05ba5150bd8.jpg"}]', 4557, DEFAULT, false, false, NULL, NULL),
	(36, 'k5ibvnqxs3uj', 'yrzwjeqo6dwg', 'upload', 'i542jlovc5ov', NULL, false, NULL, '5ab3m5hy4ea2', '2026-12-29 17:22:11.190163', 'CartPole-v1', '0', '010', NULL, 8, 8, 'failure', 'fell', 'CartPole: up until the time limit', 'terminated', '{}', '{}', '{}', '[]', NULL, 'ready', NULL, '[{"view": {"name": "main", "fps": 12.5, "frames": 3, "width": 48, "height": 32, "stride": 4, "first_step": 0, "last_step": 8}, "video": "k5/k5ibvnqxs3uj-bc01d21fc7dda3f1.mp4", "poster": "k5/k5ibvnqxs3uj-0aace395d3eef03e.jpg"}]', 2634, DEFAULT, false, false, NULL, NULL),
	(37, 'q5ybq4hlcojl', 'yrzwjeqo6dwg', 'upload', 'i542jlovc5ov', NULL, false, NULL, '5ab3m5hy4ea2', '2026-12-29 17:22:11.191207', 'CartPole-v1', '1', '011', NULL, 10, 10, 'failure', 'fell', 'CartPole: up until the time limit', 'terminated', '{}', '{}', '{}', '[]', NULL, 'renderable', NULL, '[]', 0, DEFAULT, false, false, NULL, NULL);


--
-- Data for Name: former_names; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.former_names VALUES
	('first-name', 'nqltscxkpqb4');


--
-- Data for Name: invitations; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.invitations VALUES
	('mk5ojkhqfe6r', '4f74f6600df6f847ce189ad51d0fd8dc48ad373565625da16f354f8d2260b23c', '2026-12-29 17:22:16.294334', '2027-01-05 17:22:16.294334', 'a4bxpsshal5p', 'viewer');


--
-- Data for Name: jobs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.jobs VALUES
	('7bkvzhbisaf3', NULL, 'record', 'bmwllphjxntd', '{"run": "job", "env": "corridor:Corridor-v0", "seeds": "0-2", "policy": "corridor:forwards", "checkpoint": 100}', '/srv/rollreel-example/venv/bin/python', '/srv/rollreel-example/project', 'done', '[]', 3, NULL, '[]', NULL, NULL, '2026-12-29 17:21:36.202583', '2026-12-29 17:21:36.202583', '2026-12-29 17:21:36.43045'),
	('dlvespypomyz', NULL, 'record', 'bmwllphjxntd', '{"run": "job", "env": "corridor:Corridor-v0", "seeds": "0-2", "policy": "corridor:backwards", "checkpoint": 200}', '/srv/rollreel-example/venv/bin/python', '/srv/rollreel-example/project', 'done', '[]', 3, NULL, '[]', NULL, NULL, '2026-12-29 17:21:38.399108', '2026-12-29 17:21:38.399108', '2026-12-29 17:21:38.710823'),
	('me2oxauqmfzx', NULL, 'record', 'o62ewo54qxmw', '{"run": "raises", "env": "corridor:Corridor-v0", "seeds": "0", "policy": "corridor:broken"}', '/srv/rollreel-example/venv/bin/python', '/srv/rollreel-example/project', 'done', '[]', 1, NULL, '[]', NULL, NULL, '2026-12-29 17:21:40.538376', '2026-12-29 17:21:40.538376', '2026-12-29 17:21:40.737053'),
	('3mvjfqphkuc2', NULL, 'record', 'deyryujcvqix', '{"run": "pruned", "env": "corridor:Corridor-v0", "seeds": "0", "policy": "corridor:forwards"}', '/srv/rollreel-example/venv/bin/python', '/srv/rollreel-example/project', 'done', '[]', 1, NULL, '[]', NULL, NULL, '2026-12-29 17:21:42.679747', '2026-12-29 17:21:42.679747', '2026-12-29 17:21:42.882179'),
	('64ijfh32gsdf', NULL, 'record', 'letugwxwdj3f', '{"run": "blueprint", "env": "CartPole-v1", "env_args": {"sutton_barto_reward": true}, "wrappers": [{"TimeLimit": {"max_episode_steps": 12}}], "reset_options": {"low": -0.02}, "seeds": "0-1", "action_repeat": 2, "success": "length>=5", "film": "none", "size": 48}', '/srv/rollreel-example/venv/bin/python', '/srv/rollreel-example/project', 'done', '[]', 2, NULL, '[]', NULL, NULL, '2026-12-29 17:21:46.804121', '2026-12-29 17:21:46.804121', '2026-12-29 17:21:46.958829'),
	('2fqxurkckdy2', NULL, 'record', 'lhcalpss6yzo', '{"run": "waiting", "env": "CartPole-v1"}', '/srv/rollreel-example/venv/bin/python', '/srv/rollreel-example/project', 'cancelled', '[]', 10, NULL, '[]', NULL, NULL, '2026-12-29 17:21:49.811787', NULL, '2026-12-29 17:21:51.324961'),
	('4fbaqzhb5qpu', NULL, 'record', 'lhcalpss6yzo', '{"run": "waiting", "env": "CartPole-v1", "sweep": {"low": [-0.1, -0.2]}, "film": "failure=2"}', '/srv/rollreel-example/venv/bin/python', '/srv/rollreel-example/project', 'queued', '[]', 20, NULL, '[]', NULL, NULL, '2026-12-29 17:21:53.912175', NULL, NULL),
	('rdhdtus5nack', NULL, 'replay', 'gqxq75gted7j', '{"episodes": ["ooe3o5p5e3vs"], "portable": true}', '/srv/rollreel-example/venv/bin/python', '/srv/rollreel-example/project', 'queued', '[]', 1, NULL, '[]', NULL, NULL, '2026-12-29 17:22:15.146155', NULL, NULL);


--
-- Data for Name: notes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.notes VALUES
	('cb7rjfxm4ves', 9, NULL, NULL, 'Two
lines, "quoted" and Größe', 'two
lines, "quoted" and grösse', 'ada', 1, '2026-12-29 17:22:12.755962', NULL, NULL, NULL),
	('aw7npunw7yag', 10, 1, 4, 'It turns here', 'it turns here', 'ada', 2, '2026-12-29 17:22:12.783929', 'ada', '2026-12-29 17:22:12.806712', 'ada');


--
-- Data for Name: password_attempts; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.password_attempts VALUES
	('kjyuwquwa37b', 'ad55c6902e9110468e26ca4aa902292ed4b6a5c82630811c2c572af356b91670', '2026-12-29 17:22:15.413588'),
	('kjyuwquwa37b', 'f0730e30ff065dba068d6d39df6f0eef4e612911935cde46d3b6f6099cb4b22d', '2026-12-29 17:22:15.413588'),
	('kjyuwquwa37b', 'a15c9f518da60f6e69e3d5c2f986dc42fec4073cccab1817934a5ca28f03753d', '2026-12-29 17:22:15.413588');


--
-- Data for Name: recipes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.recipes VALUES
	('jdtefjraefs6', '{"env": "CartPole-v1", "entry_point": "gymnasium.envs.classic_control.cartpole:CartPoleEnv", "args": {}, "path": "/srv/rollreel-example/packages", "given": {}, "python": "/srv/rollreel-example/venv/bin/python", "folder": "/srv/rollreel-example/project", "lens": {"fps": 50.0, "stride": 1, "size": 48}, "portable": true}'),
	('pzcqx7kjc55j', '{"env": "FrozenLake-v1", "entry_point": "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv", "args": {"map_name": "4x4"}, "path": "/srv/rollreel-example/packages", "given": {}, "python": "/srv/rollreel-example/venv/bin/python", "folder": "/srv/rollreel-example/project", "lens": {"fps": 4.0, "stride": 1, "size": 48}, "portable": true}'),
	('khgxaxejkavn', '{"env": "Corridor-v0", "entry_point": "corridor:Corridor", "args": {"door": 4}, "path": "/srv/rollreel-example/project", "given": {"door": 4}, "python": "/srv/rollreel-example/venv/bin/python", "folder": "/srv/rollreel-example/project", "lens": {"fps": 10.0, "stride": 1, "size": null}, "portable": false}'),
	('7ncoqnuz6rgb', '{"env": "FrozenLake-v1", "entry_point": "gymnasium.envs.toy_text.frozen_lake:FrozenLakeEnv", "args": {"map_name": null, "is_slippery": false}, "path": "/srv/rollreel-example/packages", "given": {"map_name": null, "is_slippery": false}, "python": "/srv/rollreel-example/venv/bin/python", "folder": "/srv/rollreel-example/project", "lens": {"fps": 4.0, "stride": 1, "size": 48}, "portable": true}'),
	('rgjzbuzfsbtm', '{"env": "Corridor-v0", "entry_point": "corridor:Corridor", "args": {}, "path": "/srv/rollreel-example/project", "given": {}, "python": "/srv/rollreel-example/venv/bin/python", "folder": "/srv/rollreel-example/project", "lens": {"fps": 10.0, "stride": 1, "size": null}, "portable": false}'),
	('5dumzkmwwfem', '{"env": "CartPole-v1", "blueprint": {"env": "CartPole-v1", "factory": null, "args": {"sutton_barto_reward": true}, "wrappers": [{"TimeLimit": {"max_episode_steps": 12}}], "initial_state": null, "is_capped": false}, "python": "/srv/rollreel-example/venv/bin/python", "folder": "/srv/rollreel-example/project", "lens": {"fps": 25.0, "stride": 1, "size": 48}, "portable": true}'),
	('5ab3m5hy4ea2', '{"setup": {"env": "CartPole-v1", "factory": null, "args": {}, "wrappers": [], "initial_state": null}, "lens": {"fps": 50.0, "stride": 4, "size": 48}, "is_capped": true}');


--
-- Data for Name: report_versions; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.report_versions VALUES
	('zpl5vckxkdww', 1, 'Draft', '[It dithers](/e/bxmyvqqx3sqy?steps=1-4)', '{"/e/bxmyvqqx3sqy?steps=1-4": {"kind": "clip", "path": "/e/bxmyvqqx3sqy?steps=1-4", "title": "Corridor-v0 \u00b7 steps 1-4", "findings": [], "scores": [], "course": null, "scenes": [{"path": "/e/bxmyvqqx3sqy?steps=1-4", "members": [{"episode": "bxmyvqqx3sqy", "caption": "Run loop \u00b7 checkpoint 1k \u00b7 seed 1 \u00b7 return \u22122.00 \u00b7 failure (dithers)", "outcome": "failure", "steps": {"first": 1, "last": 4}}], "label": "", "step": 0}], "cited_at": "2026-12-29T17:22:12.972308Z"}}', 'ada', '2026-12-29 17:22:12.97418'),
	('zpl5vckxkdww', 2, 'Findings', 'The *last* checkpoint walks backwards.

[It dithers](/e/bxmyvqqx3sqy?steps=1-4)

http://127.0.0.1:33507/e/u5fv4yhfrbga?step=2

/e/ooe3o5p5e3vs

/compare?e=u5fv4yhfrbga&e=bxmyvqqx3sqy

/?run=job&outcome=failure

/runs?run=job&overlay=loop

/diff?a=job@100&b=job@200

/modes?run=job

/e/aaaaaaaaaaaa', '{"/e/bxmyvqqx3sqy?steps=1-4": {"kind": "clip", "path": "/e/bxmyvqqx3sqy?steps=1-4", "title": "Corridor-v0 \u00b7 steps 1-4", "findings": [], "scores": [], "course": null, "scenes": [{"path": "/e/bxmyvqqx3sqy?steps=1-4", "members": [{"episode": "bxmyvqqx3sqy", "caption": "Run loop \u00b7 checkpoint 1k \u00b7 seed 1 \u00b7 return \u22122.00 \u00b7 failure (dithers)", "outcome": "failure", "steps": {"first": 1, "last": 4}}], "label": "", "step": 0}], "cited_at": "2026-12-29T17:22:12.972308Z"}, "http://127.0.0.1:33507/e/u5fv4yhfrbga?step=2": {"kind": "clip", "path": "/e/u5fv4yhfrbga?step=2", "title": "Corridor-v0 \u00b7 at step 2", "findings": [], "scores": [], "course": null, "scenes": [{"path": "/e/u5fv4yhfrbga?step=2", "members": [{"episode": "u5fv4yhfrbga", "caption": "Run loop \u00b7 checkpoint 1k \u00b7 seed 0 \u00b7 return 0.8 \u00b7 success (succeeded)", "outcome": "success", "steps": null}], "label": "", "step": 2}], "cited_at": "2026-12-29T17:22:13.030835Z"}, "/e/ooe3o5p5e3vs": {"kind": "clip", "path": "/e/ooe3o5p5e3vs", "title": "CartPole-v1", "findings": [], "scores": [], "course": null, "scenes": [{"path": "/e/ooe3o5p5e3vs", "members": [{"episode": "ooe3o5p5e3vs", "caption": "Run cited \u00b7 seed 4 \u00b7 return 8 \u00b7 failure (fell)", "outcome": "failure", "steps": null}], "label": "", "step": 0}], "cited_at": "2026-12-29T17:22:13.032697Z"}, "/compare?e=u5fv4yhfrbga&e=bxmyvqqx3sqy": {"kind": "comparison", "path": "/compare?e=u5fv4yhfrbga&e=bxmyvqqx3sqy", "title": "Side by side", "findings": [], "scores": [], "course": null, "scenes": [{"path": "/compare?e=u5fv4yhfrbga&e=bxmyvqqx3sqy", "members": [{"episode": "u5fv4yhfrbga", "caption": "Run loop \u00b7 checkpoint 1k \u00b7 seed 0 \u00b7 return 0.8 \u00b7 success (succeeded)", "outcome": "success", "steps": null}, {"episode": "bxmyvqqx3sqy", "caption": "Run loop \u00b7 checkpoint 1k \u00b7 seed 1 \u00b7 return \u22122.00 \u00b7 failure (dithers)", "outcome": "failure", "steps": null}], "label": "", "step": 0}], "cited_at": "2026-12-29T17:22:13.038885Z"}, "/?run=job&outcome=failure": {"kind": "selection", "path": "/?run=job&outcome=failure", "title": "Episodes \u00b7 run job \u00b7 outcome failure", "findings": [], "scores": [["Selected", {"checkpoint": null, "counts": {"success": 0, "failure": 3, "unknown": 0}, "filmed": 3, "returns": {"mean": -0.2333333333333333, "std": 0.0471404520791034, "count": 3}, "lengths": {"mean": 2.3333333333333335, "std": 0.47140452079103085, "count": 3}}], ["With all outcomes", {"checkpoint": null, "counts": {"success": 3, "failure": 3, "unknown": 0}, "filmed": 6, "returns": {"mean": 0.25, "std": 0.4856267428111155, "count": 6}, "lengths": {"mean": 3.0, "std": 0.8164965809277257, "count": 6}}]], "course": null, "scenes": [{"path": "/e/pcb6enqxdpff", "members": [{"episode": "pcb6enqxdpff", "caption": "Run job \u00b7 checkpoint 200 \u00b7 seed 2 \u00b7 return \u22120.2 \u00b7 failure (fell short)", "outcome": "failure", "steps": null}], "label": "", "step": 0}, {"path": "/e/dcpkpd4wgl7s", "members": [{"episode": "dcpkpd4wgl7s", "caption": "Run job \u00b7 checkpoint 200 \u00b7 seed 1 \u00b7 return \u22120.3 \u00b7 failure (fell short)", "outcome": "failure", "steps": null}], "label": "", "step": 0}, {"path": "/e/x3broj4lvmnk", "members": [{"episode": "x3broj4lvmnk", "caption": "Run job \u00b7 checkpoint 200 \u00b7 seed 0 \u00b7 return \u22120.2 \u00b7 failure (fell short)", "outcome": "failure", "steps": null}], "label": "", "step": 0}], "cited_at": "2026-12-29T17:22:13.093121Z"}, "/runs?run=job&overlay=loop": {"kind": "run", "path": "/runs?run=job&overlay=loop", "title": "Run job \u00b7 Corridor-v0", "findings": [], "scores": [["Whole run", {"checkpoint": null, "counts": {"success": 3, "failure": 3, "unknown": 0}, "filmed": 6, "returns": {"mean": 0.25, "std": 0.4856267428111155, "count": 6}, "lengths": {"mean": 3.0, "std": 0.8164965809277257, "count": 6}}], ["Last checkpoint, 200", {"checkpoint": 200, "counts": {"success": 0, "failure": 3, "unknown": 0}, "filmed": 3, "returns": {"mean": -0.2333333333333333, "std": 0.0471404520791034, "count": 3}, "lengths": {"mean": 2.3333333333333335, "std": 0.47140452079103085, "count": 3}}]], "course": {"axis": {"by": "checkpoint", "width": 1}, "runs": {"job": [{"first": 100, "last": 100, "score": {"checkpoint": null, "counts": {"success": 3, "failure": 0, "unknown": 0}, "filmed": 3, "returns": {"mean": 0.7333333333333334, "std": 0.04714045207910214, "count": 3}, "lengths": {"mean": 3.6666666666666665, "std": 0.47140452079103273, "count": 3}}}, {"first": 200, "last": 200, "score": {"checkpoint": null, "counts": {"success": 0, "failure": 3, "unknown": 0}, "filmed": 3, "returns": {"mean": -0.2333333333333333, "std": 0.0471404520791034, "count": 3}, "lengths": {"mean": 2.3333333333333335, "std": 0.47140452079103085, "count": 3}}}], "loop": [{"first": 1000, "last": 1000, "score": {"checkpoint": null, "counts": {"success": 1, "failure": 1, "unknown": 1}, "filmed": 3, "returns": {"mean": -0.6000000000000002, "std": 1.4000000000000004, "count": 2}, "lengths": {"mean": 11.5, "std": 8.5, "count": 2}}}]}, "smooth": false}, "scenes": [], "cited_at": "2026-12-29T17:22:15.072760Z"}, "/diff?a=job@100&b=job@200": {"kind": "diff", "path": "/diff?a=job@100&b=job@200", "title": "No significant change from job@100 to job@200", "findings": ["p = 0.2500 (exact McNemar test)", "Broke, 3 of 3 seeds: 0, 1, 2", "Fixed, 0 of 3 seeds"], "scores": [["job@100", {"checkpoint": null, "counts": {"success": 3, "failure": 0, "unknown": 0}, "filmed": 3, "returns": {"mean": 0.7333333333333334, "std": 0.04714045207910214, "count": 3}, "lengths": {"mean": 3.6666666666666665, "std": 0.47140452079103273, "count": 3}}], ["job@200", {"checkpoint": null, "counts": {"success": 0, "failure": 3, "unknown": 0}, "filmed": 3, "returns": {"mean": -0.2333333333333333, "std": 0.0471404520791034, "count": 3}, "lengths": {"mean": 2.3333333333333335, "std": 0.47140452079103085, "count": 3}}]], "course": null, "scenes": [{"path": "/compare?e=gwuqevz4myvy&e=x3broj4lvmnk", "members": [{"episode": "gwuqevz4myvy", "caption": "Run job \u00b7 checkpoint 100 \u00b7 seed 0 \u00b7 return 0.7 \u00b7 success (succeeded)", "outcome": "success", "steps": null}, {"episode": "x3broj4lvmnk", "caption": "Run job \u00b7 checkpoint 200 \u00b7 seed 0 \u00b7 return \u22120.2 \u00b7 failure (fell short)", "outcome": "failure", "steps": null}], "label": "Seed 0: broke", "step": 0}, {"path": "/compare?e=zevuvzi2swe4&e=dcpkpd4wgl7s", "members": [{"episode": "zevuvzi2swe4", "caption": "Run job \u00b7 checkpoint 100 \u00b7 seed 1 \u00b7 return 0.8 \u00b7 success (succeeded)", "outcome": "success", "steps": null}, {"episode": "dcpkpd4wgl7s", "caption": "Run job \u00b7 checkpoint 200 \u00b7 seed 1 \u00b7 return \u22120.3 \u00b7 failure (fell short)", "outcome": "failure", "steps": null}], "label": "Seed 1: broke", "step": 0}], "cited_at": "2026-12-29T17:22:15.111492Z"}, "/modes?run=job": {"kind": "modes", "path": "/modes?run=job", "title": "Failure modes \u00b7 run job", "findings": ["3 failures in Corridor-v0. They are too few to group."], "scores": [], "course": null, "scenes": [], "cited_at": "2026-12-29T17:22:15.125860Z"}, "/e/aaaaaaaaaaaa": {"kind": "problem", "path": "/e/aaaaaaaaaaaa", "title": "There is no episode ''aaaaaaaaaaaa'' in this library.", "findings": [], "scores": [], "course": null, "scenes": [], "cited_at": "2026-12-29T17:22:15.126505Z"}}', 'ada', '2026-12-29 17:22:15.133107');


--
-- Data for Name: reports; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.reports VALUES
	('zpl5vckxkdww', 2, 'ada', '2026-12-29 17:22:12.972483');


--
-- Data for Name: rollreel_schema; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.rollreel_schema VALUES
	('0001');


--
-- Data for Name: run_configs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.run_configs VALUES
	('yc6h5i2kqqsc', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:29.114365'),
	('75ur63v75xna', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:29.387532'),
	('sput5bmc7n6s', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:29.648682'),
	('dvwxthnld3d5', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:29.914703'),
	('gqxq75gted7j', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:30.174692'),
	('nqltscxkpqb4', 'pdb5y3tqgfhq', '{"lr": 0.0003, "net": [64, 64]}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:30.698958'),
	('bw75ighbdrid', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:32.220822'),
	('dwscjqnoqb5g', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:32.475369'),
	('xlxhzg4lkxrp', 'iazjypmu2cq4', '{"gripper": "soft"}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:34.000951'),
	('uzuangoq3mad', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:34.271539'),
	('lfbqrcoggvbj', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:21:34.527487'),
	('bmwllphjxntd', 'ff3cki6apv5n', '{"run": "job", "env": "corridor:Corridor-v0", "seeds": "0-2", "policy": "corridor:forwards", "checkpoint": 100}', '{}', '2026-12-29 17:21:36.201245'),
	('bmwllphjxntd', 'demo7gseekde', '{"run": "job", "env": "corridor:Corridor-v0", "seeds": "0-2", "policy": "corridor:backwards", "checkpoint": 200}', '{}', '2026-12-29 17:21:38.397555'),
	('o62ewo54qxmw', 'addcaga3iy62', '{"run": "raises", "env": "corridor:Corridor-v0", "seeds": "0", "policy": "corridor:broken"}', '{}', '2026-12-29 17:21:40.537206'),
	('deyryujcvqix', 'nrczvpjue33r', '{"run": "pruned", "env": "corridor:Corridor-v0", "seeds": "0", "policy": "corridor:forwards"}', '{}', '2026-12-29 17:21:42.678803'),
	('letugwxwdj3f', 'ig2n3ylum3tz', '{"run": "blueprint", "env": "CartPole-v1", "env_args": {"sutton_barto_reward": true}, "wrappers": [{"TimeLimit": {"max_episode_steps": 12}}], "reset_options": {"low": -0.02}, "seeds": "0-1", "action_repeat": 2, "success": "length>=5", "film": "none", "size": 48}', '{}', '2026-12-29 17:21:46.794563'),
	('lhcalpss6yzo', '7frglw2vnm2i', '{"run": "waiting", "env": "CartPole-v1"}', '{}', '2026-12-29 17:21:49.810186'),
	('lhcalpss6yzo', 'czamcuqt4l7p', '{"run": "waiting", "env": "CartPole-v1", "sweep": {"low": [-0.1, -0.2]}, "film": "failure=2"}', '{}', '2026-12-29 17:21:53.906075'),
	('yrzwjeqo6dwg', 'buwdm7ckakfw', '{}', '{"python": "3.11.7", "packages": {"rollreel": "0.1.0", "gymnasium": "1.4.0", "numpy": "2.4.6", "pettingzoo": "1.28.0"}, "git_commit": "1af73eb830cefa888a28121106eedf90e51afc37", "git_changed": false}', '2026-12-29 17:22:12.371268');


--
-- Data for Name: runs; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.runs VALUES
	('yc6h5i2kqqsc', 'seeded', false, '2026-12-29 17:21:29.113489'),
	('75ur63v75xna', 'unseeded', false, '2026-12-29 17:21:29.387136'),
	('sput5bmc7n6s', 'repeated', false, '2026-12-29 17:21:29.648288'),
	('dvwxthnld3d5', 'stock-lake', false, '2026-12-29 17:21:29.91036'),
	('gqxq75gted7j', 'cited', false, '2026-12-29 17:21:30.174385'),
	('nqltscxkpqb4', 'loop', false, '2026-12-29 17:21:30.69855'),
	('bw75ighbdrid', 'agents', false, '2026-12-29 17:21:32.220545'),
	('dwscjqnoqb5g', 'vector', true, '2026-12-29 17:21:32.474928'),
	('xlxhzg4lkxrp', 'robot', false, '2026-12-29 17:21:34.000684'),
	('uzuangoq3mad', 'bad-camera', false, '2026-12-29 17:21:34.271281'),
	('lfbqrcoggvbj', 'random-lake', false, '2026-12-29 17:21:34.52725'),
	('bmwllphjxntd', 'job', false, '2026-12-29 17:21:36.193588'),
	('o62ewo54qxmw', 'raises', false, '2026-12-29 17:21:40.535601'),
	('deyryujcvqix', 'pruned', false, '2026-12-29 17:21:42.677389'),
	('letugwxwdj3f', 'blueprint', false, '2026-12-29 17:21:46.793328'),
	('lhcalpss6yzo', 'waiting', false, '2026-12-29 17:21:49.808574'),
	('4oecrrr6kuno', 'imported', false, '2026-12-29 17:21:56.936349'),
	('rq5ctkji7jcr', 'windows', false, '2026-12-29 17:21:59.069293'),
	('yrzwjeqo6dwg', 'uploaded', false, '2026-12-29 17:22:12.365707');


--
-- Data for Name: saved_views; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.saved_views VALUES
	('2e5dyhuhr6dp', 'Failures', 'run=job&outcome=failure&sort=return', 'ada', '2026-12-29 17:22:12.875685');


--
-- Data for Name: shares; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.shares VALUES
	('6vb2bv3kouua', '889e88a04352b6d2389441de87fd1855a19ce744d57887e1d4414c238b84a26c', '2026-12-29 17:22:15.191791', NULL, 'Run loop · checkpoint 1k · seed 1 · return −2.00 · failure (dithers)', 'ada', 'bxmyvqqx3sqy', 1, 4, NULL, NULL),
	('ilwqiagq5dzo', 'bbcf2b20823ea604d9d1d560510098bf75f31c0155f104ab4f9a6eb38f535bda', '2026-12-29 17:22:15.22086', NULL, 'Findings', 'ada', NULL, NULL, NULL, 'zpl5vckxkdww', 2);


--
-- Data for Name: sign_ins; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.sign_ins VALUES
	('e7fehumrqoqn', 'd1ff3a442dfefa864623d3718182c67cdce938aadc7613513c77c826e7d70ffe', '2026-12-29 17:22:16.271489', '2027-01-28 17:22:16.271489', 'a4bxpsshal5p', 'A program');


--
-- Data for Name: signal_extremes; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.signal_extremes VALUES
	(1, 'reward', 1, 1, 1, 1, 1, 10),
	(1, 'value', 0, 0, 2.25, 9, 2.25, 9),
	(2, 'reward', 1, 1, 1, 1, 1, 12),
	(2, 'value', 0, 0, 2.75, 11, 2.75, 11),
	(3, 'reward', 1, 1, 1, 1, 1, 10),
	(3, 'value', 0, 0, 2.25, 9, 2.25, 9),
	(4, 'reward', 1, 1, 1, 1, 1, 8),
	(4, 'value', 0, 0, 1.75, 7, 1.75, 7),
	(5, 'reward', 3, 1, 3, 1, 3, 7),
	(5, 'value', 0, 0, 1.5, 6, 1.5, 6),
	(6, 'reward', 0, 1, 0, 1, 0, 2),
	(6, 'value', 0, 0, 0.25, 1, 0.25, 1),
	(7, 'reward', 0, 1, 0, 1, 0, 9),
	(7, 'value', 0, 0, 2, 8, 2, 8),
	(8, 'reward', 1, 1, 1, 1, 1, 8),
	(8, 'value', 0, 0, 1.75, 7, 1.75, 7),
	(9, 'gap', 0, 3, 3, 0, 0, 3),
	(9, 'reward', -0.1, 1, 1, 3, 1, 3),
	(9, 'value', 0, 0, 0.5, 2, 0.5, 2),
	(10, 'gap', 1, 1, 2, 0, 2, 20),
	(10, 'reward', -0.1, 1, -0.1, 1, -0.1, 20),
	(10, 'value', 0, 0, 4.75, 19, 4.75, 19),
	(11, 'gap', 2, 1, 3, 0, 2, 1),
	(11, 'reward', -0.1, 1, -0.1, 1, -0.1, 1),
	(11, 'value', 0, 0, 0, 0, 0, 0),
	(12, 'player_0/reward', -1, 1, 0, 2, -1, 3),
	(12, 'player_1/reward', 0, 2, 1, 1, 1, 3),
	(12, 'player_1/value', 0, 1, 1, 0, 1, 2),
	(12, 'reward', 0, 1, 0, 1, 0, 3),
	(13, 'reward', -0.1, 1, -0.1, 1, -0.1, 2),
	(14, 'reward', -0.1, 1, 1, 3, 1, 3),
	(15, 'reward', 0.3333333333333333, 1, 1, 3, 1, 3),
	(15, 'torque', 2.5, 1, 7.5, 3, 7.5, 3),
	(16, 'reward', 0, 1, 0, 1, 0, 1),
	(17, 'reward', 0, 1, 0, 1, 0, 1),
	(18, 'reward', 0, 1, 0, 1, 0, 1),
	(18, 'value', 0, 0, 0, 0, 0, 0),
	(19, 'reward', 0, 1, 0, 1, 0, 3),
	(19, 'value', 0, 0, 0.5, 2, 0.5, 2),
	(20, 'reward', 0, 1, 0, 1, 0, 3),
	(20, 'value', 0, 0, 0.5, 2, 0.5, 2),
	(21, 'reward', 0, 1, 0, 1, 0, 100),
	(21, 'value', 0, 0, 24.75, 99, 24.75, 99),
	(22, 'reward', 0, 1, 0, 1, 0, 2),
	(22, 'value', 0, 0, 0.25, 1, 0.25, 1),
	(23, 'reward', -0.1, 1, 1, 4, 1, 4),
	(24, 'reward', -0.1, 1, 1, 3, 1, 3),
	(25, 'reward', -0.1, 1, 1, 4, 1, 4),
	(26, 'reward', -0.1, 1, -0.1, 1, -0.1, 2),
	(27, 'reward', -0.1, 1, -0.1, 1, -0.1, 3),
	(28, 'reward', -0.1, 1, -0.1, 1, -0.1, 2),
	(29, 'reward', -0.1, 1, -0.1, 1, -0.1, 2),
	(30, 'reward', -0.1, 1, 1, 4, 1, 4),
	(31, 'reward', 0, 1, 0, 1, 0, 6),
	(32, 'reward', 0, 1, 0, 1, 0, 6),
	(36, 'reward', 1, 1, 1, 1, 1, 8),
	(36, 'value', 0, 0, 1.75, 7, 1.75, 7),
	(37, 'reward', 1, 1, 1, 1, 1, 10),
	(37, 'value', 0, 0, 2.25, 9, 2.25, 9);


--
-- Data for Name: signal_names; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.signal_names VALUES
	('yc6h5i2kqqsc', 'reward'),
	('yc6h5i2kqqsc', 'value'),
	('75ur63v75xna', 'reward'),
	('75ur63v75xna', 'value'),
	('sput5bmc7n6s', 'reward'),
	('sput5bmc7n6s', 'value'),
	('dvwxthnld3d5', 'reward'),
	('dvwxthnld3d5', 'value'),
	('gqxq75gted7j', 'reward'),
	('gqxq75gted7j', 'value'),
	('nqltscxkpqb4', 'gap'),
	('nqltscxkpqb4', 'reward'),
	('nqltscxkpqb4', 'value'),
	('bw75ighbdrid', 'player_0/reward'),
	('bw75ighbdrid', 'player_1/reward'),
	('bw75ighbdrid', 'player_1/value'),
	('bw75ighbdrid', 'reward'),
	('dwscjqnoqb5g', 'reward'),
	('xlxhzg4lkxrp', 'reward'),
	('xlxhzg4lkxrp', 'torque'),
	('uzuangoq3mad', 'reward'),
	('lfbqrcoggvbj', 'reward'),
	('lfbqrcoggvbj', 'value'),
	('bmwllphjxntd', 'reward'),
	('o62ewo54qxmw', 'reward'),
	('deyryujcvqix', 'reward'),
	('letugwxwdj3f', 'reward'),
	('yrzwjeqo6dwg', 'reward'),
	('yrzwjeqo6dwg', 'value');


--
-- Data for Name: tags; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tags VALUES
	(33, 'best'),
	(9, 'to review'),
	(9, '風');


--
-- Data for Name: tallies; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tallies VALUES
	('qgf727ygtk35', 'yc6h5i2kqqsc', 'CartPole-v1', 'failure', 'fell', 2, 0, 0, 2, 22, '2026-12-29 17:21:28.304852'),
	('364wilry7elt', '75ur63v75xna', 'CartPole-v1', 'failure', 'fell', 2, 0, 0, 2, 18, '2026-12-29 17:21:29.164434'),
	('p3yz43cpahlm', 'sput5bmc7n6s', 'CartPole-v1', 'failure', 'fell', 1, 0, 0, 1, 21, '2026-12-29 17:21:29.423694'),
	('gqxuo6fyodp4', 'dvwxthnld3d5', 'FrozenLake-v1', 'failure', 'fell in a hole', 2, 0, 0, 2, 0, '2026-12-29 17:21:29.699056'),
	('i6c2jtkkhahn', 'gqxq75gted7j', 'CartPole-v1', 'failure', 'fell', 1, 0, 0, 1, 8, '2026-12-29 17:21:29.945993'),
	('3cd2fmpzmcjq', 'nqltscxkpqb4', 'Corridor-v0', 'success', 'succeeded', 1, 1, 5419, 1, 0.8, '2026-12-29 17:21:30.268058'),
	('4f3reoz6tlqd', 'nqltscxkpqb4', 'Corridor-v0', 'unknown', 'interrupted', 1, 1, 5236, 1, -0.1, '2026-12-29 17:21:30.327206'),
	('kzl5kvhidz6d', 'nqltscxkpqb4', 'Corridor-v0', 'unknown', 'time limit', 0, 0, 0, 0, 0, '2026-12-29 17:21:30.296911'),
	('uorvzadt7c3j', 'bw75ighbdrid', 'rps_v2', 'unknown', 'player_1_win', 1, 0, 0, 1, 0, '2026-12-29 17:21:31.975362'),
	('dyezih4rxlqg', 'dwscjqnoqb5g', 'Corridor-v0', 'success', 'succeeded', 1, 0, 0, 1, 0.8, '2026-12-29 17:21:32.254214'),
	('pw2ovnturief', 'dwscjqnoqb5g', 'Corridor-v0', 'failure', 'fell short', 1, 0, 0, 1, -0.2, '2026-12-29 17:21:32.253603'),
	('rgsa7wiiipll', 'xlxhzg4lkxrp', 'Arm', 'failure', 'dropped', 1, 1, 9691, 1, 2, '2026-12-29 17:21:33.907969'),
	('uikqeqgwv26z', 'uzuangoq3mad', NULL, 'unknown', NULL, 2, 1, 5141, 0, 0, '2026-12-29 17:21:34.023289'),
	('bhdecazqkloj', 'lfbqrcoggvbj', 'FrozenLake-v1', 'failure', 'fell in a hole', 3, 0, 0, 3, 0, '2026-12-29 17:21:34.304423'),
	('e6r2qreuaajv', 'lfbqrcoggvbj', 'FrozenLake-v1', 'failure', 'timeout', 1, 0, 0, 1, 0, '2026-12-29 17:21:34.304113'),
	('zp3h4rmmvbjy', 'lfbqrcoggvbj', 'FrozenLake-v1', 'unknown', 'interrupted', 1, 0, 0, 1, 0, '2026-12-29 17:21:34.302125'),
	('vcqyhf47h7na', 'bmwllphjxntd', 'Corridor-v0', 'success', 'succeeded', 3, 3, 16468, 3, 2.2, '2026-12-29 17:21:36.333995'),
	('4vgt7nuxq5ce', 'bmwllphjxntd', 'Corridor-v0', 'failure', 'fell short', 3, 3, 16090, 3, -0.7, '2026-12-29 17:21:38.60696'),
	('frad2xka4qgc', 'o62ewo54qxmw', 'Corridor-v0', 'unknown', 'error', 1, 1, 5352, 1, -0.2, '2026-12-29 17:21:40.628404'),
	('3buggdywv6ip', 'deyryujcvqix', 'Corridor-v0', 'success', 'succeeded', 1, 0, 0, 1, 0.7, '2026-12-29 17:21:42.771861'),
	('ilf5l7twhooh', 'letugwxwdj3f', 'CartPole-v1', 'success', 'succeeded', 2, 0, 0, 2, 0, '2026-12-29 17:21:46.882377'),
	('vtdmfbj2mbxp', '4oecrrr6kuno', NULL, 'unknown', NULL, 1, 0, 0, 0, 0, '2026-12-29 17:21:55.061329'),
	('y4zi3pftpfi2', '4oecrrr6kuno', NULL, 'success', NULL, 1, 1, 4557, 1, 212.5, '2026-12-29 17:21:55.061022'),
	('qib3zomld3ty', 'rq5ctkji7jcr', NULL, 'unknown', NULL, 1, 1, 4557, 0, 0, '2026-12-29 17:21:55.061222'),
	('k7q6jy3nw7tl', 'yrzwjeqo6dwg', 'CartPole-v1', 'failure', 'fell', 2, 1, 2634, 2, 18, '2026-12-29 17:22:11.191207'),
	('733xw5qqwbyt', 'nqltscxkpqb4', 'Corridor-v0', 'success', 'close enough', 0, 0, 0, 0, 0, '2026-12-29 17:21:30.296911'),
	('5zaiosqczzph', 'nqltscxkpqb4', 'Corridor-v0', 'failure', 'dithers', 1, 1, 6212, 1, -2.0000000000000004, '2026-12-29 17:21:30.296911');


--
-- Data for Name: tokens; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.tokens VALUES
	('p6oqk33zlm2r', '558f3ce344835447226c76069bd1637c5cae6186f3cd17934c6960ede77e1bcf', '2026-12-29 17:22:05.226958', NULL, 'a4bxpsshal5p', 'laptop', false, '2026-12-29 17:22:12.556693'),
	('ph3kydxq67mk', 'd8b6025fee71b365b7059d03a8d643d7960dd16c1c70371276d5c72913e304c1', '2026-12-29 17:22:06.97909', NULL, 'i542jlovc5ov', 'cluster', true, '2026-12-29 17:22:11.892461');


--
-- Data for Name: traces; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.traces VALUES
	(1, '\x480d6b5f5e945a9e5894527c3c9cd126cd42c1d0808b010c3ed8538b5e9e985c92999f07b621136c0323c468066ad1cb8b33d3f312738a1b979625e694a61e8f8778c510ea15a86d0c17a05e7a00a55fa079f10b94ff034aff81d20c0e101398a0f48ffa0d3989c525f1f949c5a945658920cf1d17035a69a260c2f5668b87dd06b5fff68dbfcbf65d7cea726059627a6a5e4971c3b29cc4a4d49ce2a66590c098b4242735ad646951667a46c96a2473a6ac28c82fce0499b8b4b82035356569625e7a4eea92e282ccbc6545a905398995cd4b8b4b128b4a9a971403a5d9d71425e6a5e4e7c603c54a520f2ccf2f0087f4816579405795a51e5e9692999e5a5c72eeda1685db00c7757fcd'),
	(2, '\x480d6b5f5e945a9e5894527c3c9dd126cd42c1d0888b010c3ed8d38a5e9e985c92999f07b63113c946887d209211c14461912bbebc38333d2f31a7b8716959624e69eaf17c88578da15e85d97101eae50750fa055a107c81f27f40e93f509ac101620213946681d26c50fa47fd869cc4e292f8fca4e2d4a2b24490e78f8b019d60a260c265b6d868df25dfa0fded5322edfec4eeb45f96989e9a5752dcb02c27312935a7b8691924b0262dc9494d2b595a94999e51b21ac99c292b0af28b3341262e2d2e484d4d599a98979e93baa4b820336f59516a414e6265f3d2e292c4a292e625c540e9e3f22c864666e666a606660606464616464696260686269666e606c64606a6c6e6666b8a12f352f273e3819a4a520f2ccf2f0047d5816579406797a51e5e9692999e5a5c72aed3f8842d00810e879f'),
	(3, '\x480dad913f4bc43018c6abdce40770be49d7a4cdb50d8a2738b838b888e0527277af3550d392e44e9cd453101c1c445c1dbcb6877fc04f20070eddc48fe0e8282828e860efda419c2f107e6f9297e7e179739c4ad861b2a5b2f589f94db78ad194315a6ff57131654dcd433172e023878942da181753c57dc10275107758d086cc2ba2e0324ae9663c97915e4abefe8bf8519ebf4afe9434160b85c9925f7bf70153da0b1b0a64870dc365d3b925a992a9b97e7d616de3b3be71a91f4ede170709f34168b59f04ac0181ea26c530ce7a016cea58727f4bdffcd139ef47a1e243c5584500ad98093f809e8ab848244401db3d8c9566521ff654fe3cb8954cb4c26d2fbfd37074d7e0dacbfd40321dca787569d926c3760ddd02d94cc5746a36a60ea5d8c5d8325d449089b0436dece655be11a216bde2a299cd564c8b50bb6621422dd7746b8852e2d87933a108d75cec988e452c8aafb798f2da5c68cb34fa43820fd248c368f4ef8344e433eac063d2e23e28fd74baf27df10b03fda87e'),
	(4, '\x480d9d91bf4b033114c72bd4c53fc0b920e87a7749ef2e222a08ba89bbc391b6cf6be0cc1d49ac38f91b07171127577b57f10738382a161c0e3a887f8293387670707030d75e511c9b40bebc24eff3be2f396a09d8a4a226d3c5919935b7e48e157aa33b37acb66855b190f780ec17d8c70db3b624f3390de46edca0c106a4cb3da324373a20bee686df72fdf8d7c0671e7fe5fa3d88b7ef022a951756248806cdaca7e3ba022ee1b1e98793c7e34ee7e9f07c75f6bd31319f501fb8923b49402b10c8bda4dfea69338035150be6d7d5f51fced965144a9611631901d462cafd009a32623c111005746b3f968a0ab5df94fab87d2328af85eb9ede5370705b61cad3f54050158a786561c9c6d975057b7d49278bb6e9d8162a13623b865e0831b0891031b19e08b9c44586e598178c57d3a9a28530b1cbc8c004b9965bd609d8d100828961965dd3b11c8475ee559d4a6f837185acc265a6e08328b4c2a8f7abed84eb376ac07352633e48f5327aef767f00b9d5a51d'),
	(5, '\x480d6b5f5e945a9e5894527cdc8ed126cd42c19c8b010c381c48a59727269764e6e7810dca4418c4c0c008310983860a63882f2fce4ccf4bcc296e5c5a9698539a7adc0dec300ba8c360ba2ed843580fa0f40b28fd014a7f81d23f6074fd869cc4e292f8fca4e2d4a2b24490538f8b014d365130e13ae7206f37e5f21dfb8b92a9fb66dd5339b02c313d35afa4b861594e62526a4e71d33288d7262dc9494d2b595a94999e51b21ac99c292b0af28b3341262e2d2e484d4d599a98979e93baa4b820336f59516a414e6265ebd2e292c4a292e625c54069e63545897929f9b9f140b192d403cbf30bc0e17660591ed05565a98797a564a6a716979c635bc4f976696e62517631280880418a0802666828b041694e28cd03a5f9a1b410941685d2f0385a0f36d0c8102d50a1ca8014ae4823551c61222a8b54730007397d19'),
	(6, '\x480d6b5f5e945a9e5894527c5c8cd126cd42c1888b010d2c4f4c2ec9cccf032bc8042960842a6082d2cb8b33d3f312738a1b979625e694a61e97031b648c66d0057b88f21ff51b72128b4be2f3938a538bca1241461fe763b4019a6cc8c50a357159627a6a5e4971c3b29cc4a4d41c205d945a909358d9bcb4b824b1a8a47949716a6a0ae39aa2c4bc94fcdc78a05849ea81e5f90560571e58960734b32cf5f0b294ccf4d4e29273fb54276e0600c932466b'),
	(7, '\x480dad913f4b033118c6afe224e2677073bd5c726902050507377153a723edbd9e81335792b4e2e49f0a4e7e0aed9d14053f42c1e136f123383a3a38747030d766721433bc3ff2f2bc4fde87dc541a4e854e4dbddbea1cb175be12fcd3a944cfca42cd8d6563bce48d5b9e7fbd5746664ae4e6723c14f900eafdf9e228fcb5f9dbe6e29d77cf0fcf4fcf2fcf99e7b767b0b5989b9d3fe7c2d8a4e81ad043d164a9d75a1d1705adacfa08a5c840597351e6a20bb9a3867e2ece46636385b6a37b03904e1fb550697192b89e85eba7aeb4899b022d6ca1c77bdb3b9434720b570bd41bcb11a6346694c721e5618c634c788418432ca48c11ca39c78872742755cfa91127110f23c6499b634adac869c390e198d388b88a316584e0c9b130c9402a8ba3e0a12164a083aae8cf7f695a2a1771082f652a3330f67572787bf003a950795d'),
	(8, '\x480d6b5f5e945a9e5894527cdc8dd126cd42c1828b010c3ed8934b2f4f4c2ec9cccf031b98893010621c39e4f2e2ccf4bcc49ce2c6a5658939a5a9c7fdc00eb5843a1466e205a8831f40e917681ef802e5ff80d27f60fcfa0d3989c525f1f949c5a945658920a71f1703da60a260c255deddbaf7deb413fb3d6263ecce452a382c4b4c4fcd2b296e58969398949a53dcb40ce2d5494b7252d34a961665a66794ac463267ca8a82fce24c90894b8b0b5253539626e6a5e7a42e292ec8cc5b56945a909358d9bcb4b824b1a8a4794931509a654d51625e4a7e6e3c50ac24f5c0f2fc0270381e589607745559eae1652999e9a9c525e7ec9d38de0200be967984'),
	(9, '\x480deb585e945a9e5894527c5c8ed126cd42c1986bd64c10d8b91f463380c107fbe589c92599f97960859920858c101906747a7971667a5e624e71d3e2f4c482e36a60634db8208a391ca09aa0f4077b289f616959624e692a9a7298e405a8b20750fa47fd9afca4e2d4a2b2448893248096982898281802ad6900a9011aef00c40d0e1b72128b4be291141fe702ab05ab745896989e9a5752dcb02c27312935074817a516e42456362f2d2e492c2a695e529c9a9ac2b0a628312f253f371e2856927a60797e01d8ce03cbf2809697a51e5e9692999e5a5c72eee8fded410043436450'),
	(10, '\x480deb585e945a9e5894527c7c39a34d9a85829101d7ac9920b073ff60a59727269764e6e7815d9c09763123032a186cfce5c599e9798939c54d8bd3130b8eaf8704b42117d4d10e10fa83fd60e52f2d4bcc294dc57037d4b917a0ee7e00a55f4069987fbe40f93fa0f41f28cd00f53713946681d26c509a034a7341691e28cd07a505a0b420941682d2c250fa47fd9afca4e2d4a2b244486a890506bb898291a10238e0818a1c400aa9466fc8492c2e8947b2f13817d842886dcb12d353f34a8a1b96e52426a5e600e9a2d4829cc4cae6a5c525894525cd4b8a53535318d71425e6a5e4e7c603c54a520f2ccf2f003bfcc0b23ca00fca520f2f4bc94c4f2d2e39e7fd63670700d401dcbb'),
	(11, '\x480deb585e945a9e5894527c9c8fd126cd42c1906bd64c10d8b97f79627249667e1e58221324c1c80001cb8b33d3f312738a9b16a727161c17036b33e282c871384015392c2d4bcc294d4593864a32fca85f939f549c5a549608b6e206d00c130523a01d0c0c0df640450e1b72128b4be291d41ce702ab01a960705896989e9a5752dcb02c27312935074817a516e42456362f2d2e492c2a695e529c9a9ac2b4a628312f253f371e2856927a60797e01d8aa03cbf2807696a51e5e9692999e5a5c72ee7dfe046d00d5d45810'),
	(12, '\x480d6b5b5e945a9e5894527c5c8ed126cd42c1988b0107589e985c92999f573cb96945414e62656a51bc01038c65c8884d90019b20e3f2e2ccf4bcc49ce2860d3989c525f1f949c5a945658920a38f8b31da645a28187131a2396159627a6a5e4931c2b8237d6d38dcfd613faade0ffb61ee067910683a1e0fe276181f58ab21dc615007352ccb494c4a057a051e0e47f6e274983d9ac3ec311c86ee6d181f16628d4bcb12734a538fab8163ca041a531f300c8658f4a31e338061fe803905dd1f30ff0000070691ec'),
	(13, '\x480d6b5b5e945a9e5894527c5c8cd126cd42c1886bd64c10d8b91f462f4f4c2ec9cccf032bc80429604003cb8b33d3f312738a1b36e4241697c4e72715a716952582f41ce7029a69a26008d4d2b07f59627a6a5e4971c3b29cc4a454a06a00e6a72c11'),
	(14, '\x480d6b5b5e945a9e5894527c5c8ed126cd42c1986bd64c10d8b91f463380c107fbe589c92599f97960859920858c101906747a7971667a5e624e71c3869cc4e292f8fca4e2d4a2b24490dee35c403b4c140cb9181816382c4b4c4fcd2b296e58969398940a540d008fa52cf6'),
	(15, '\x480d6b5b5e945a9e5894527c5c8ed126cd42c1982b140caeda43e8a7f60c60f0c17e79627249667e5ef1e489a7ed1f4004b1b1961767a6e725e614372f2dc8482c4e9db2b42835313903993cb0b4a0283fa9f8b807d8421305232e886917a056bd80d284f83fea21fa7ed42f2bc92f2a2c4d3dae0631116a1e4c9ec501a24e044acb396cc8492c2e8907ba21b5a82c11e4a9e3628c369916409730439432fcfd0f01cb12d353f34a8a1b96e52426a5e614370000994b58ed'),
	(16, '\x480d6b5d5e945a9e5894527c9c8fd126cd42c1908b010a9627269764e6e781253251248a33d3f312738a1b9625a6a7e69500e99cc4a454201f003bd8172f'),
	(17, '\x480d6b5d5e945a9e5894527c9c8fd126cd42c1908b010a9627269764e6e781253251248a33d3f312738a1b9625a6a7e69500e99cc4a454201f003bd8172f'),
	(18, '\x480d6b5f5e945a9e5894527c9c8fd126cd42c1908b010a9627269764e6e781253241124c3089e2ccf4bcc49ce2c6a5658939a5a9c7c5c01a8de01a21ca7ed46fc8492c2e89cf4f2a4e2d2a4b041905b2026c1223d4a46589e9a97925c50dcb72129352738074516a414e6265f3d2e292c4a292e625c5a9a9290c6b8a12f352f273e3816225a90796e717805d7560591ed0ccb2d4c3cb5232d3538b4bce6d32b6bb0f00f96c4516'),
	(19, '\x480d6b5f5e945a9e5894527c5c8ed126cd42c1988b0107589e985c92999f0756980952c80855c80ca599a0f4f2e2ccf4bcc49ce2c6a5658939a5a9c7d5c0069ba0197cc11ea2fc0194fe51bf2127b1b8243e3fa938b5a82c1164d5713e461ba04d86709b9625a6a7e69514372ccb494c4acd01d245a905398995cd4b8b4b128b4a9a9714a7a6a630ae294acc4bc9cf8d078a95a41e589e5f0076f58165794033cb520f2f4bc94c4f2d2e39f77497cd4c00ac4747f1'),
	(20, '\x480d6b5f5e945a9e5894527c5c8ed126cd42c1988b0107589e985c92999f07569889ac90194dc3f2e2ccf4bcc49ce2c6a5658939a5a9c7d5c0069ba0197cc11ea2ed0194fe51bf2127b1b8243e3fa938b5a82c1164d5713e461ba04d86709dcb12d353f34a8a1b96e52426a5e600e9a2d4829cc4cae6a5c525894525cd4b8a53535398d61425e6a5e4e7c603c54a520f2ccf2f00bbfac0b23ca09965a98797a564a6a716979c6bda5c250b00a8544746'),
	(21, '\x480dedd5b94a035114c6f1a3119120e2beeffb6ee25e08fa26e1c65c43609c84b963c4ca2b16be88268d858f70c1422bf1116c044b0b0b0b0b13e76f23f80633cd8f6fcecc141f733957d5409faa20671e13f30d7b47bbe3e9542a29f115371037f06f03557518168a7e74660ad19949f0746c5444dc43dc43bd81dfffa06a0a795f79e6e2a6acbc13fd9848b16ed27fd6cdf37e54dc0bbee13b7ee0277ea11c44ef35621336630b26b115dbb01d3bb013bbb01b7bb017fbb01f077010877018477014c7703cd2a24c905126c9285364946932ca0c1965968c3247469927a32c905116c9284b64946532ca0a1965958cb246464945f9002d3a943473b4e850d699a34587b2c11c2d3a944de668d1a16c31478b0e659b395a74283bccd1a243d9658e161dcae7f99da74c9829668d0ecaaabe801eda1af6eaeb27295c1595d77e686cc55359edd50c74c95367973726544178796db4ce256e03e5e78ac799dabd50bb6ab1f4b3cb5cc5af7db3acef2bb9425e9bf0c9f46dbe7e03735f89f6'),
	(22, '\x480d5d903f4bc43018877b72d30d8e8e2282b8a6499bb470e0e0e0ea37286fafaf3510d323c99d389d7a829fc249db8a28f8110e1cba891fc7d1dc9f412ec3fb835f9ef781e4b135780da6b0dd5e6f78911cd041b0755a183959e91520ff033b1bb0b5b2d4a0ec5d3d0535c16e7f25625ba29f9335fe3bfb54605d56e516cd1496ea6eb737f4e670d0db181b28513b7bdb28c851f93438567033afad03e3e62f16b158bc1bd0457595f9cee1c3472e5de6b7d080ab4c7d7e7ac6a325eef07e1ddd519ff184d2483042280d8920096342a42c21714c45e4bb94b3e459ea5177dca79412c20867a108137fc9c3880a96c63cf5c3d782a43c12e9db25d86c22b56334785d26966882b61aafbe6cd168ffc0297e35852cd1baefc359f0f407e7276fba'),
	(23, '\x480deb585e945a9e5894527c5c8dd126cd42c1846bd64c10d8b91f9d6600830ff6cb13934b32f3f3c01a32411a1821320cb8e8e5c599e9798939c50d6bf2938a538bca1221da6580f69928982a1872313034d803cd700022206e00e2050e1b72128b4be291341ce702ab07a95ee0b02c313d35afa4b861594e62522ad0e46545a905398995cd4b8b4b128b4a9a9714a7a6a630ac294acc4bc9cf8d078a95a41e589e5f00b6f7c0b23ca003ca520f2f4bc94c4f2d2e3967255ffe0c0016185b39'),
	(24, '\x480deb585e945a9e5894527c5c8ed126cd42c1986bd64c10d8b91f463380c107fbe589c92599f97960859920858c101906747a7971667a5e624e71c39afca4e2d4a2b244883609a0f9260a260a865c407d0e4004c40d40bcc061434e6271493c92e2e35c60b520950b1c9625a6a7e69514372ccb494c4a059abaac28b52027b1b279697149625149f392e2d4d414c63545897929f9b9f140b192d403cbf30bc0761e589607b4bc2cf5f0b294ccf4d4e29273ae0ccb4e000068ab5551'),
	(25, '\x480deb585e945a9e5894527c5c8dd126cd42c1846bd64c10d8b91f9d6600830ff6cb13934b32f3f3c01a32411a1821320cb8e8e5c599e9798939c50d6bf2938a538bca1221da6580f69928982a1872313034d803cd700022206e00e2050e1b72128b4be291341ce702ab07a95ee0b02c313d35afa4b861594e62522ad0e46545a905398995cd4b8b4b128b4a9a9714a7a6a630ad294acc4bc9cf8d078a95a41e589e5f00b6f7c0b23ca003ca520f2f4bc94c4f2d2e3967255ffe0c0016705b3b'),
	(26, '\x480deb585e945a9e5894527c5c8cd126cd42c1886bd64c10d8b91f462f4f4c2ec9cccf032bc80429604003cb8b33d3f312738a1bd6e42715a716952542948b00cd3351305630046a68b087e869d8bf2127b1b8241e49e1712eb03ab0aafdcb12d353f34a8a1b96e52426a5024d5c56945a909358d9bcb4b824b1a8a47949716a6a0ac39aa2c4bc94fcdc78a05849ea81e5f90560fb0e2ccb035a5c967a78594a667a6a71c939c1fff93a0099dd53fc'),
	(27, '\x480deb585e945a9e5894527c5c8ed126cd42c1986bd64c10d8b91f9d5e9e985c92999f0756980952c880032c2fce4ccf4bcc296e58939f549c5a549608d1260134df44c144c110a4d18181a1c11ea2bf61ff869cc4e2927824c5c7b9c06a412a1bf62f4b4c4fcd2b296e58969398940a347559516a414e6265f3d2e292c4a292e625c5a9a9298c6b8a12f352f273e3816225a90796e71780ed3cb02c0f687959eae1652999e9a9c525e7162e2fbd040092745a47'),
	(28, '\x480deb585e945a9e5894527c5c8cd126cd42c1886bd64c10d8b91f462f4f4c2ec9cccf032bc80429604003cb8b33d3f312738a1bd6e42715a716952542948b00cd3351305630046a68b087e869d8bf2127b1b8241e49e1712eb03ab0aafdcb12d353f34a8a1b96e52426a5024d5c56945a909358d9bcb4b824b1a8a47949716a6a0ad39aa2c4bc94fcdc78a05849ea81e5f90560fb0e2ccb035a5c967a78594a667a6a71c939c1fff93a009a3553fe'),
	(29, '\x480deb585e945a9e5894527c5c8cd126cd42c1886bd64c10d8b91f462f4f4c2ec9cccf032bc804296064800018bdbc38333d2f31a7b8614d7e52716a51592244b908d03c13056305432e0686067ba016072072d89093585c128fa4f03817581d489583c3b2c4f4d4bc92e28665398949a940139715a516e42456362f2d2e492c2a695e529c9a9ac2b0a628312f253f371e2856927a60797e01d8be03cbf2801697a51e5e9692999e5a5c72eea55353110029c05334'),
	(30, '\x480deb585e945a9e5894527c5c8dd126cd42c1846bd64c10d8b91f9d6600830ff6cb13934b32f3f3c01a32411a1821320cb8e8e5c599e9798939c50d6bf2938a538bca1221da6580f69928982a1872313034d803cd700022206e00e2050e1b72128b4be291341ce702ab07a95ee0b02c313d35afa4b861594e62522ad0e46545a905398995cd4b8b4b128b4a9a9714a7a6a630ac294acc4bc9cf8d078a95a41e589e5f00b6f7c0b23ca003ca520f2f4bc94c4f2d2e3967255ffe0c0016185b39'),
	(31, '\x480d6b5f5e945a9e5894527cdc8cd126cd42c18c8b8144b03c31b924333f0f6c4026360318d10c84f161f4f2e2ccf4bcc49ce2860d3989c525f1f949c5a945658920338f8b01dd64a260c2e5ddb16eef4a05853dd6a612760ba48dec9625a6a7e69514372ccb494c4acd296e5a0671c3a42539a969254b8b32d3334a562399336545417e7126c8c4a5c505a9a9294b13f3d2735297141764e62d2b4a2dc849ac6c5d5a5c925854d2bca41828cdb0a628312f253f371e2856927a60797e01d8838d8b73f2cb4fef9f52f5d07d9d48f5b23ca013cb520f2d4bc94c4f2d2e3997f9fd17efd2dcc4a2ece2e3768c36c0803087872413340058a0341b94e680d230853c503e3c44d3c106191ac11440e531295850c268741530715c3400baa5720d'),
	(32, '\x480d6b5f5e945a9e5894527cdc8cd126cd42c18c8b8144b03c31b924333f0f6c4026c800461c06c0c461344cd9f2e2ccf4bcc49ce2860d3989c525f1f949c5a945658920338f8b01dd64a260c275fca2beed1a332fdba925eff71c4c69d9b32c313d35afa4b861594e62526a4e71d332881b262dc9494d2b595a94999e51b21ac99c292b0af28b3341262e2d2e484d4d599a98979e93baa4b820336f59516a414e6265ebd2e292c4a292e625c54069c63545897929f9b9f140b192d403cbf30bc01e6c5c9c935f7e7aff94aa87eeeb44aa97e5019d58967a68594a667a6a71c9b97de13f1496e6261665171fb763b4010684393c2499a03e6581d26c509a034ac314f240f9f0104d071b6468040f52f4a0836ac0a060ea70d1e81a00270e7486'),
	(36, '\x480deb585e945a9e5894527cdc8dd126cd42c1828b010c3ed8934b2f4f4c2ec9cccf031b9809329011621203b9f4f2e2ccf4bcc49ce2c6a5658939a5a9c7fdc00eb5843a146a38c305a8831f40e917681ef802e5ff80d27f60fcfa35f949c5a94565891057cf009a6ea260a960c2f53435c1c66afa9e3d592c367b0fb0bbeddd752bc2a6fbbe815dc82ffbbd4dd7b6ee13dfd561f374e51ebb4ca1d8bd451d9afbb3248fdadc2813b0775fd9b977edba8afd16c7056c79173ad9fb156fdc1b90b164bf0dbfbf6dced512fb89fccff6caea9eddcfb8a5cf7663e764fbb3b785f7edb8f66dbfdfabbdb6cdabd7d8074659ef9b7f5ce0409ef657dbffa78fdaaf5d97b9efce6eb5031b72128b4be2911c7b5c0cec56132e7495cb12d353f34a8a1b96e52426a5e614372d8344c9a42539a969254b8b32d3334a562399336545417e7126c8fb4b8b0b5253539626e6a5e7a42e292ec8cc5b56945a909358d9bcb4b824b1a8a4794931509a614d51625e4a7e6e3c50ac24f5c0f2fc0270c81d5896070cc2b2d4c3cb5232d3538b4bce1d5b6acf0300d9cfccb4'),
	(37, '\x480d6b5f5e945a9e5894527c3c9cd126cd42c1d0808b010c3ed8538b5e9e985c92999f07b62113c90688f9d420971767a6e725e614372e2d4bcc294d3d1e0ff18a21d42b302b2e40bdf4004abf40f3e21728ff0794fe03a5191c20263041e91ff51b72128b4be2f3938a538bca12419e3b2e06b4d244c1844bd346739f99c997fd7f4d0aec9eac72715896989e9a5752dcb02c27312935a7b869192430262dc9494d2b595a94999e51b21ac99c292b0af28b3341262e2d2e484d4d599a98979e93baa4b820336f59516a414e6265f3d2e292c4a292e625c54069c63545897929f9b9f140b192d403cbf30bc0217d60591ed05565a98797a564a6a716979cfbb14bb3020069097d41');


--
-- Data for Name: value_names; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.value_names VALUES
	('dvwxthnld3d5', 'prob'),
	('nqltscxkpqb4', 'door'),
	('nqltscxkpqb4', 'first_success_step'),
	('nqltscxkpqb4', 'floor'),
	('nqltscxkpqb4', 'gap'),
	('nqltscxkpqb4', 'is_success'),
	('nqltscxkpqb4', 'success_at_end'),
	('nqltscxkpqb4', 'success_ever'),
	('nqltscxkpqb4', 'wind'),
	('dwscjqnoqb5g', 'env_index'),
	('dwscjqnoqb5g', 'first_success_step'),
	('dwscjqnoqb5g', 'gap'),
	('dwscjqnoqb5g', 'is_success'),
	('dwscjqnoqb5g', 'success_at_end'),
	('dwscjqnoqb5g', 'success_ever'),
	('xlxhzg4lkxrp', 'distance'),
	('lfbqrcoggvbj', 'is_slippery'),
	('lfbqrcoggvbj', 'map_name'),
	('lfbqrcoggvbj', 'prob'),
	('bmwllphjxntd', 'first_success_step'),
	('bmwllphjxntd', 'gap'),
	('bmwllphjxntd', 'is_success'),
	('bmwllphjxntd', 'success_at_end'),
	('bmwllphjxntd', 'success_ever'),
	('o62ewo54qxmw', 'gap'),
	('deyryujcvqix', 'first_success_step'),
	('deyryujcvqix', 'gap'),
	('deyryujcvqix', 'is_success'),
	('deyryujcvqix', 'success_at_end'),
	('deyryujcvqix', 'success_ever'),
	('letugwxwdj3f', 'low'),
	('letugwxwdj3f', 'sutton_barto_reward'),
	('4oecrrr6kuno', 'fuel'),
	('4oecrrr6kuno', 'terrain'),
	('rq5ctkji7jcr', 'first_step'),
	('rq5ctkji7jcr', 'last_step');


--
-- Data for Name: workers; Type: TABLE DATA; Schema: public; Owner: -
--

INSERT INTO public.workers VALUES
	('debdvtbauiqv', 'trainer-1', 14552, 1, false, 0),
	('saed2tjeb6qz', 'trainer-1', 14761, 1, false, 0),
	('zvrtx6b244mu', 'trainer-1', 15093, 1, false, 0),
	('t5ecw5oti7ii', 'trainer-1', 15175, 1, false, 0),
	('otc6eqggig7f', 'trainer-1', 15593, 1, false, 0);


--
-- Name: episodes_number_seq; Type: SEQUENCE SET; Schema: public; Owner: -
--

SELECT pg_catalog.setval('public.episodes_number_seq', 37, true);


--
-- Name: about pk_about; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.about
    ADD CONSTRAINT pk_about PRIMARY KEY (name);


--
-- Name: accounts pk_accounts; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT pk_accounts PRIMARY KEY (id);


--
-- Name: episode_values pk_episode_values; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.episode_values
    ADD CONSTRAINT pk_episode_values PRIMARY KEY (episode, name);


--
-- Name: episodes pk_episodes; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.episodes
    ADD CONSTRAINT pk_episodes PRIMARY KEY (number);


--
-- Name: former_names pk_former_names; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.former_names
    ADD CONSTRAINT pk_former_names PRIMARY KEY (name);


--
-- Name: invitations pk_invitations; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.invitations
    ADD CONSTRAINT pk_invitations PRIMARY KEY (id);


--
-- Name: jobs pk_jobs; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT pk_jobs PRIMARY KEY (id);


--
-- Name: notes pk_notes; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.notes
    ADD CONSTRAINT pk_notes PRIMARY KEY (id);


--
-- Name: password_attempts pk_password_attempts; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.password_attempts
    ADD CONSTRAINT pk_password_attempts PRIMARY KEY (id, counter);


--
-- Name: recipes pk_recipes; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.recipes
    ADD CONSTRAINT pk_recipes PRIMARY KEY (id);


--
-- Name: report_versions pk_report_versions; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.report_versions
    ADD CONSTRAINT pk_report_versions PRIMARY KEY (report, version);


--
-- Name: reports pk_reports; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.reports
    ADD CONSTRAINT pk_reports PRIMARY KEY (id);


--
-- Name: run_configs pk_run_configs; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.run_configs
    ADD CONSTRAINT pk_run_configs PRIMARY KEY (run_id, digest);


--
-- Name: runs pk_runs; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT pk_runs PRIMARY KEY (id);


--
-- Name: saved_views pk_saved_views; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.saved_views
    ADD CONSTRAINT pk_saved_views PRIMARY KEY (id);


--
-- Name: shares pk_shares; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.shares
    ADD CONSTRAINT pk_shares PRIMARY KEY (id);


--
-- Name: sign_ins pk_sign_ins; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT pk_sign_ins PRIMARY KEY (id);


--
-- Name: signal_extremes pk_signal_extremes; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.signal_extremes
    ADD CONSTRAINT pk_signal_extremes PRIMARY KEY (episode, name);


--
-- Name: signal_names pk_signal_names; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.signal_names
    ADD CONSTRAINT pk_signal_names PRIMARY KEY (run_id, name);


--
-- Name: tags pk_tags; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tags
    ADD CONSTRAINT pk_tags PRIMARY KEY (episode, tag);


--
-- Name: tallies pk_tallies; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT pk_tallies PRIMARY KEY (key);


--
-- Name: tokens pk_tokens; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT pk_tokens PRIMARY KEY (id);


--
-- Name: traces pk_traces; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.traces
    ADD CONSTRAINT pk_traces PRIMARY KEY (episode);


--
-- Name: value_names pk_value_names; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.value_names
    ADD CONSTRAINT pk_value_names PRIMARY KEY (run_id, name);


--
-- Name: workers pk_workers; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.workers
    ADD CONSTRAINT pk_workers PRIMARY KEY (id);


--
-- Name: rollreel_schema rollreel_schema_pkc; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.rollreel_schema
    ADD CONSTRAINT rollreel_schema_pkc PRIMARY KEY (version_num);


--
-- Name: accounts uq_accounts_folded; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.accounts
    ADD CONSTRAINT uq_accounts_folded UNIQUE (folded);


--
-- Name: episodes uq_episodes_id; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.episodes
    ADD CONSTRAINT uq_episodes_id UNIQUE (id);


--
-- Name: invitations uq_invitations_digest; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.invitations
    ADD CONSTRAINT uq_invitations_digest UNIQUE (digest);


--
-- Name: jobs uq_jobs_key; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT uq_jobs_key UNIQUE (key);


--
-- Name: runs uq_runs_name; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.runs
    ADD CONSTRAINT uq_runs_name UNIQUE (name);


--
-- Name: saved_views uq_saved_views_name; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.saved_views
    ADD CONSTRAINT uq_saved_views_name UNIQUE (name);


--
-- Name: shares uq_shares_digest; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.shares
    ADD CONSTRAINT uq_shares_digest UNIQUE (digest);


--
-- Name: sign_ins uq_sign_ins_digest; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT uq_sign_ins_digest UNIQUE (digest);


--
-- Name: tokens uq_tokens_digest; Type: CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT uq_tokens_digest UNIQUE (digest);


--
-- Name: ix_episode_values_name_number_episode; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episode_values_name_number_episode ON public.episode_values USING btree (name, number, episode);


--
-- Name: ix_episodes_checkpoint_number_outcome; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_checkpoint_number_outcome ON public.episodes USING btree (checkpoint, number, outcome) WHERE (checkpoint IS NOT NULL);


--
-- Name: ix_episodes_created_at_number; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_created_at_number ON public.episodes USING btree (created_at, number);


--
-- Name: ix_episodes_filmed_date_number; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_filmed_date_number ON public.episodes USING btree (filmed_date, number) WHERE (filmed_date IS NOT NULL);


--
-- Name: ix_episodes_job_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_job_id ON public.episodes USING btree (job_id) WHERE (job_id IS NOT NULL);


--
-- Name: ix_episodes_key; Type: INDEX; Schema: public; Owner: -
--

CREATE UNIQUE INDEX ix_episodes_key ON public.episodes USING btree (key) WHERE (key IS NOT NULL);


--
-- Name: ix_episodes_length_number_outcome; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_length_number_outcome ON public.episodes USING btree (length, number, outcome);


--
-- Name: ix_episodes_return_number_outcome; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_return_number_outcome ON public.episodes USING btree (return, number, outcome);


--
-- Name: ix_episodes_run_id_checkpoint_seed_order; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_run_id_checkpoint_seed_order ON public.episodes USING btree (run_id, checkpoint, seed_order);


--
-- Name: ix_episodes_run_id_outcome_number; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_run_id_outcome_number ON public.episodes USING btree (run_id, outcome, number);


--
-- Name: ix_episodes_seed_order_number; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_seed_order_number ON public.episodes USING btree (seed_order, number) WHERE (seed_order IS NOT NULL);


--
-- Name: ix_episodes_starred; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_episodes_starred ON public.episodes USING btree (starred) WHERE starred;


--
-- Name: ix_jobs_state; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_jobs_state ON public.jobs USING btree (state);


--
-- Name: ix_notes_episode; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_notes_episode ON public.notes USING btree (episode);


--
-- Name: ix_password_attempts_counter; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_password_attempts_counter ON public.password_attempts USING btree (counter);


--
-- Name: ix_password_attempts_created_at; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_password_attempts_created_at ON public.password_attempts USING btree (created_at);


--
-- Name: ix_shares_episode_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_shares_episode_id ON public.shares USING btree (episode_id);


--
-- Name: ix_tags_tag_episode; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_tags_tag_episode ON public.tags USING btree (tag, episode);


--
-- Name: ix_tallies_run_id; Type: INDEX; Schema: public; Owner: -
--

CREATE INDEX ix_tallies_run_id ON public.tallies USING btree (run_id);


--
-- Name: episode_values fk_episode_values_episode; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.episode_values
    ADD CONSTRAINT fk_episode_values_episode FOREIGN KEY (episode) REFERENCES public.episodes(number) ON DELETE CASCADE;


--
-- Name: episodes fk_episodes_recipe_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.episodes
    ADD CONSTRAINT fk_episodes_recipe_id FOREIGN KEY (recipe_id) REFERENCES public.recipes(id);


--
-- Name: episodes fk_episodes_run_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.episodes
    ADD CONSTRAINT fk_episodes_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: former_names fk_former_names_run_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.former_names
    ADD CONSTRAINT fk_former_names_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: invitations fk_invitations_invited_by; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.invitations
    ADD CONSTRAINT fk_invitations_invited_by FOREIGN KEY (invited_by) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: jobs fk_jobs_run_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: jobs fk_jobs_worker_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.jobs
    ADD CONSTRAINT fk_jobs_worker_id FOREIGN KEY (worker_id) REFERENCES public.workers(id) ON DELETE SET NULL;


--
-- Name: notes fk_notes_episode; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.notes
    ADD CONSTRAINT fk_notes_episode FOREIGN KEY (episode) REFERENCES public.episodes(number) ON DELETE CASCADE;


--
-- Name: report_versions fk_report_versions_report; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.report_versions
    ADD CONSTRAINT fk_report_versions_report FOREIGN KEY (report) REFERENCES public.reports(id) ON DELETE CASCADE;


--
-- Name: run_configs fk_run_configs_run_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.run_configs
    ADD CONSTRAINT fk_run_configs_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: shares fk_shares_episode_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.shares
    ADD CONSTRAINT fk_shares_episode_id FOREIGN KEY (episode_id) REFERENCES public.episodes(id) ON DELETE CASCADE;


--
-- Name: shares fk_shares_report_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.shares
    ADD CONSTRAINT fk_shares_report_id FOREIGN KEY (report_id) REFERENCES public.reports(id) ON DELETE CASCADE;


--
-- Name: sign_ins fk_sign_ins_account_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.sign_ins
    ADD CONSTRAINT fk_sign_ins_account_id FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: signal_extremes fk_signal_extremes_episode; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.signal_extremes
    ADD CONSTRAINT fk_signal_extremes_episode FOREIGN KEY (episode) REFERENCES public.episodes(number) ON DELETE CASCADE;


--
-- Name: signal_names fk_signal_names_run_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.signal_names
    ADD CONSTRAINT fk_signal_names_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: tags fk_tags_episode; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tags
    ADD CONSTRAINT fk_tags_episode FOREIGN KEY (episode) REFERENCES public.episodes(number) ON DELETE CASCADE;


--
-- Name: tallies fk_tallies_run_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tallies
    ADD CONSTRAINT fk_tallies_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- Name: tokens fk_tokens_account_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.tokens
    ADD CONSTRAINT fk_tokens_account_id FOREIGN KEY (account_id) REFERENCES public.accounts(id) ON DELETE CASCADE;


--
-- Name: traces fk_traces_episode; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.traces
    ADD CONSTRAINT fk_traces_episode FOREIGN KEY (episode) REFERENCES public.episodes(number) ON DELETE CASCADE;


--
-- Name: value_names fk_value_names_run_id; Type: FK CONSTRAINT; Schema: public; Owner: -
--

ALTER TABLE ONLY public.value_names
    ADD CONSTRAINT fk_value_names_run_id FOREIGN KEY (run_id) REFERENCES public.runs(id) ON DELETE CASCADE;


--
-- PostgreSQL database dump complete
--


