"""From a case to the patient's record: PDF, DICOM and FHIR."""
