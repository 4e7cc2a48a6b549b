-- One row per row of `applications`, without probabilities, for a study of the reported groups alone.
CREATE OR REPLACE VIEW scored AS
SELECT
    *,
    'none'::NAMES_USED AS names_used
FROM unmatched_applications;
