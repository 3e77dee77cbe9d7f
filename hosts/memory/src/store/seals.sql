-- A source's seal is what its ref would be if it were captured as it now stands. Masking it anew changes the seal
-- and keeps the ref. Release 0.1.0, which masked less, writes no seal.
ALTER TABLE sources ADD COLUMN seal TEXT;
CREATE INDEX sources_unsealed ON sources (id) WHERE seal IS NULL;
