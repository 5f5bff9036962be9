-- A migration that has been released is never edited: add the next one instead.
-- The words after a dollar sign are the column types of an engine. Times are Unix microseconds.
-- The prefix lets these tables share a PostgreSQL database with those of the server that this one replaces.

CREATE TABLE history_meta (
    version        $INTEGER NOT NULL,
    retained_since $INTEGER -- Retention may have deleted events before this time.
);
INSERT INTO history_meta (version) VALUES (0);

-- The name is what the hub authorised; cluster_id is only what the cluster said. So a row is both,
-- and a cluster that reports another's ID cannot reach that one's history.
CREATE TABLE history_clusters (
    id         $ID,
    name       $TEXT NOT NULL,
    cluster_id $TEXT NOT NULL,
    UNIQUE (name, cluster_id)
);
CREATE INDEX history_clusters_by_cluster_id ON history_clusters (cluster_id);

-- Each digest is the SHA-256 of what identifies its row. Unlike a unique index on the columns, it
-- treats nulls as equal and stays small beside a long spec.
CREATE TABLE history_parents (
    id         $ID,
    digest     $BYTES NOT NULL UNIQUE,
    name       $TEXT NOT NULL,
    namespace  $TEXT NOT NULL,
    categories $TEXT, -- A JSON array, like the next two.
    controls   $TEXT,
    standards  $TEXT
);
CREATE INDEX history_parents_by_name ON history_parents (name);

CREATE TABLE history_policies (
    id        $ID,
    digest    $BYTES NOT NULL UNIQUE,
    api_group $TEXT NOT NULL,
    kind      $TEXT NOT NULL,
    name      $TEXT NOT NULL,
    namespace $TEXT,
    severity  $TEXT,
    spec      $TEXT NOT NULL -- JSON with sorted keys.
);
CREATE INDEX history_policies_by_name ON history_policies (name);

-- A subject is what has a state: one template on one cluster, through all edits of the template.
CREATE TABLE history_subjects (
    id               $ID,
    digest           $BYTES NOT NULL UNIQUE,
    cluster_name     $TEXT NOT NULL,
    parent_namespace $TEXT NOT NULL,
    parent_name      $TEXT NOT NULL,
    name             $TEXT NOT NULL,
    pruned_before    $INTEGER -- The time of the oldest change that retention has kept.
);
CREATE INDEX history_subjects_by_cluster ON history_subjects (cluster_name);

-- A fleet repeats its messages, so a search by text has far fewer to read here than there are events.
CREATE TABLE history_messages (
    id      $ID,
    digest  $BYTES NOT NULL UNIQUE,
    events  $INTEGER NOT NULL, -- How many have it. Retention deletes it with the last.
    message $TEXT NOT NULL
);

CREATE TABLE history_events (
    id          $ID,
    key_digest  $BYTES UNIQUE, -- Of the cluster's name and the event's key, if it has one.
    subject_id  $INTEGER NOT NULL,
    cluster_ref $INTEGER NOT NULL,
    parent_id   $INTEGER NOT NULL, -- 0 if there is none.
    policy_id   $INTEGER NOT NULL,
    message_id  $INTEGER NOT NULL,
    timestamp   $INTEGER NOT NULL,
    changed     $INTEGER NOT NULL, -- 1 unless the subject's previous event, by timestamp and id, has the same state.
    compliance  $TEXT NOT NULL,
    reported_by $TEXT,
    metadata    $TEXT -- A JSON object.
);
-- The columns after id let the common filters be combined without reading a row.
CREATE INDEX history_events_by_time ON history_events (timestamp, id, changed, compliance, cluster_ref, parent_id, policy_id, message_id);
CREATE INDEX history_events_by_cluster ON history_events (cluster_ref, timestamp, id, compliance, parent_id, policy_id, message_id);
CREATE INDEX history_events_by_policy ON history_events (policy_id, timestamp, id, compliance, parent_id, message_id);
CREATE INDEX history_events_by_parent ON history_events (parent_id, timestamp, id, compliance, message_id);
CREATE INDEX history_events_by_compliance ON history_events (compliance, timestamp, id, message_id);
CREATE INDEX history_events_by_message ON history_events (message_id, timestamp, id, compliance, cluster_ref, parent_id, policy_id);
CREATE INDEX history_events_by_subject ON history_events (subject_id, timestamp, id);
CREATE INDEX history_changes_by_subject ON history_events (subject_id, timestamp, id) WHERE changed = 1;

-- Counts of events, so that a page's total costs the same however long the history is. Each event counts
-- in six rows. Its cluster has one for all time by policy, and two for any policy: for all time and for its span of
-- 32 days. The fleet has one each for all time and for its day (cluster 0), and for its span (cluster -1).
CREATE TABLE history_tallies (
    cluster_ref $INTEGER NOT NULL,
    day         $INTEGER NOT NULL, -- The time at which it begins, 1 for all time, or 2 for all time and any policy.
    policy_id   $INTEGER NOT NULL,
    parent_id   $INTEGER NOT NULL,
    compliance  $TEXT NOT NULL,
    events      $INTEGER NOT NULL,
    PRIMARY KEY (cluster_ref, day, policy_id, parent_id, compliance)
) $CLUSTERED;
