"""Endomysial antibodies: immunofluorescence slides for coeliac disease."""
