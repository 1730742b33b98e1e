<?xml version="1.0" encoding="UTF-8"?>
<sbml xmlns="http://www.sbml.org/sbml/level3/version2/core" level="3" version="2">
  <model id="dose_series">
    <listOfCompartments>
      <compartment id="cell" size="1" constant="true"/>
    </listOfCompartments>
    <listOfSpecies>
      <species id="free" compartment="cell" initialConcentration="1" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="active" compartment="cell" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
      <species id="internal" compartment="cell" initialConcentration="0" hasOnlySubstanceUnits="false" boundaryCondition="false" constant="false"/>
    </listOfSpecies>
    <listOfParameters>
      <parameter id="dose" value="1" constant="true"/>
      <parameter id="k_on" value="0.2" constant="true"/>
      <parameter id="k_off" value="0.3" constant="true"/>
      <parameter id="k_int" value="0.15" constant="true"/>
      <parameter id="k_rec" value="0.05" constant="true"/>
      <parameter id="surface" value="1" constant="false"/>
    </listOfParameters>
    <listOfRules>
      <assignmentRule variable="surface">
        <math xmlns="http://www.w3.org/1998/Math/MathML">
          <apply>
            <plus/>
            <ci> free </ci>
            <ci> active </ci>
          </apply>
        </math>
      </assignmentRule>
    </listOfRules>
    <listOfReactions>
      <reaction id="binding" reversible="false">
        <listOfReactants>
          <speciesReference species="free" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="active" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_on </ci>
              <ci> dose </ci>
              <ci> free </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="release" reversible="false">
        <listOfReactants>
          <speciesReference species="active" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="free" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_off </ci>
              <ci> active </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="uptake" reversible="false">
        <listOfReactants>
          <speciesReference species="active" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="internal" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_int </ci>
              <ci> active </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
      <reaction id="recycling" reversible="false">
        <listOfReactants>
          <speciesReference species="internal" stoichiometry="1" constant="true"/>
        </listOfReactants>
        <listOfProducts>
          <speciesReference species="free" stoichiometry="1" constant="true"/>
        </listOfProducts>
        <kineticLaw>
          <math xmlns="http://www.w3.org/1998/Math/MathML">
            <apply>
              <times/>
              <ci> k_rec </ci>
              <ci> internal </ci>
            </apply>
          </math>
        </kineticLaw>
      </reaction>
    </listOfReactions>
  </model>
</sbml>
