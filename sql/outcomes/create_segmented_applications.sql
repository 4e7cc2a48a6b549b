-- The scored applications, with the number of their segment.
CREATE VIEW segmented AS
SELECT
    segments.segment_number,
    scored.*
FROM scored
INNER JOIN segments ON scored.segment = segments.segment;
